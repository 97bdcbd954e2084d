#include "client/file/receiver.hh"

#include "base/os/random.hh"

#include <algorithm>
#include <utility>

namespace trunkline::client::file {
namespace {

constexpr std::size_t finished_max = 1024;

/// Senders share a topic, so one must not be able to guess another's. JSON keeps 53 bits exactly.
std::uint64_t new_stream() {
    return (random_u64() >> 11U) | 1U;
}

} // namespace

std::uint64_t Receiver::Transfer::promised_bytes() const {
    return file.state() == State::receiving ? std::max(last_sent.limit, file.have()) - file.have()
                                            : 0;
}

Receiver::Receiver(Store& store, std::string topic, std::uint64_t window_bytes, Report report)
    : store_(store), topic_(std::move(topic)), window_bytes_(window_bytes),
      report_(std::move(report)) {}

void Receiver::on_request(const Request& request, const std::string& caller, Reply reply,
                          Time now) {
    auto transfer = std::ranges::find(transfers_, request.transfer, &Transfer::id);
    if (request.is_leaving) {
        reply({.state = State::failed, .reason = "the sender left"});
        if (transfer != transfers_.end()) {
            close(transfer, "the sender left");
        }
        return;
    }
    if (transfer == transfers_.end()) {
        if (const std::optional<Status> instead = admit(request, caller, now)) {
            reply(*instead);
            return;
        }
        transfer = std::prev(transfers_.end());
    }
    transfer->heard_at = now;
    // An earlier request is one that its sender has stopped waiting for.
    transfer->pending = {std::move(reply), request.prefix, request.is_idle ? now + hold_max : now};
}

/// Adds a transfer, or returns the answer to give instead.
std::optional<Status> Receiver::admit(const Request& request, const std::string& caller, Time now) {
    for (const auto& [id, result] : finished_) {
        if (id == request.transfer) {
            return result;
        }
    }
    const Offer& offer = request.offer;
    const auto same_name = std::ranges::find_if(
        transfers_, [&](const Transfer& other) { return other.file.offer().name == offer.name; });
    if (same_name != transfers_.end()) {
        if (offer.source.empty() || offer.source != same_name->file.offer().source) {
            return Status{.reason = "another file of that name is arriving"};
        }
        const std::string reason = "a later attempt to send it took over";
        remember(same_name->id, {.state = State::failed, .reason = reason});
        close(same_name, reason);
    }
    if (transfers_.size() == transfers_max) {
        return Status{.reason = "the receiver is busy with other files"};
    }
    transfers_.push_back(
        {request.transfer, caller, IncomingFile(offer, store_), new_stream(), now});
    return std::nullopt;
}

void Receiver::on_part(const Part& part, Time now) {
    const auto transfer = std::ranges::find(transfers_, part.stream, &Transfer::stream);
    if (transfer == transfers_.end() || transfer->file.state() != State::receiving) {
        return;
    }
    transfer->heard_at = now;
    if (part.offset == transfer->file.have() && part.hole_bytes <= part_bytes &&
        part.data.size() + part.hole_bytes <= transfer->promised_bytes()) {
        transfer->file.append(part);
    } else {
        ++transfer->stream; // Parts were lost. The sender goes back to the first.
    }
}

Time Receiver::advance(Time now) {
    discount_own_stall(now);
    expected_at_ = never;
    for (auto next = transfers_.begin(); next != transfers_.end();) {
        const auto transfer = next++;
        if (transfer->file.has_work()) {
            transfer->file.work();
        }
        answer_if_due(*transfer, now);
        if (is_final(transfer->last_sent.state) || now >= transfer->heard_at + silence_max) {
            close(transfer, "the sender fell silent");
        } else if (transfer->file.has_work()) {
            expected_at_ = now;
        } else {
            const Time due = transfer->pending ? transfer->pending->answer_by : now + hold_max;
            expected_at_ = std::min(expected_at_, due);
        }
    }
    return expected_at_;
}

/// While a slow disk held this thread, no sender could be heard.
void Receiver::discount_own_stall(Time now) {
    if (now > expected_at_) {
        for (Transfer& transfer : transfers_) {
            transfer.heard_at = std::min(now, transfer.heard_at + (now - expected_at_));
        }
    }
}

void Receiver::answer_if_due(Transfer& transfer, Time now) {
    if (!transfer.pending) {
        return;
    }
    transfer.file.verify(transfer.pending->prefix);
    const Status status = status_of(transfer);
    const Status& last_sent = transfer.last_sent;
    // Answering for each part would cost a call for each.
    const bool is_worth_sending =
        status.limit > last_sent.limit &&
        (status.limit - last_sent.limit >= (status.limit - status.have) / 4);
    if (status.state != last_sent.state || status.stream != last_sent.stream || is_worth_sending ||
        now >= transfer.pending->answer_by) {
        transfer.last_sent = status;
        std::exchange(transfer.pending, std::nullopt)->reply(status);
    }
}

Status Receiver::status_of(const Transfer& transfer) const {
    const IncomingFile& file = transfer.file;
    Status status{.state = file.state(), .have = file.have(), .reason = file.result().reason};
    if (status.state == State::receiving) {
        std::uint64_t free_bytes = window_bytes_;
        for (const Transfer& other : transfers_) {
            free_bytes -= &other == &transfer ? 0 : other.promised_bytes();
        }
        // Nobody gets it all, so that one sender that dies stops no other.
        const std::uint64_t share = window_bytes_ / std::max<std::size_t>(transfers_.size(), 2);
        const std::uint64_t allowed =
            std::min({share, free_bytes, file.offer().size - status.have});
        status.limit = status.have + std::max(allowed, transfer.promised_bytes());
        status.topic = topic_;
        status.stream = transfer.stream;
        status.takes_holes = true;
    }
    return status;
}

void Receiver::close(Transfers::iterator transfer, const std::string& interruption) {
    FileResult result = transfer->file.result();
    result.peer = transfer->caller;
    if (is_final(result.state)) {
        remember(transfer->id, status_of(*transfer));
    } else {
        result.reason = interruption;
    }
    const std::optional<PendingRequest> pending = std::move(transfer->pending);
    transfers_.erase(transfer);
    if (pending) {
        pending->reply({.state = State::failed, .reason = interruption});
    }
    if (!is_folder_name(result.name) || result.state != State::stored) {
        report_(result);
    }
}

void Receiver::remember(std::uint64_t id, const Status& result) {
    finished_.emplace_front(id, result);
    finished_.resize(std::min(finished_.size(), finished_max));
}

FileProgress Receiver::progress() const {
    FileProgress sum{.files = transfers_.size()};
    for (const Transfer& transfer : transfers_) {
        sum.name = transfer.file.offer().name;
        sum.done_bytes += transfer.file.have();
        sum.total_bytes += transfer.file.offer().size;
    }
    return sum;
}

} // namespace trunkline::client::file
