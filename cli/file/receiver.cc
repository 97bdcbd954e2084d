#include "cli/file/receiver.hh"

#include <algorithm>
#include <utility>

namespace trunkline::cli::file {
namespace {

constexpr std::size_t verdicts_max = 1024;

} // namespace

std::uint64_t Receiver::Transfer::promised_bytes() const {
    return intake.state() == State::receiving ? std::max(told.limit, intake.have()) - intake.have()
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
    // An earlier question is one that its sender has stopped waiting for.
    transfer->question = {std::move(reply), request.proof, request.is_idle ? now + hold_max : now};
}

/// Adds a transfer, or returns the answer to give instead.
std::optional<Status> Receiver::admit(const Request& request, const std::string& caller, Time now) {
    for (const auto& [id, verdict] : verdicts_) {
        if (id == request.transfer) {
            return verdict;
        }
    }
    const Offer& offer = request.offer;
    const auto rival = std::ranges::find_if(
        transfers_, [&](const Transfer& other) { return other.intake.offer().name == offer.name; });
    if (rival != transfers_.end()) {
        if (offer.source.empty() || offer.source != rival->intake.offer().source) {
            return Status{.reason = "another file of that name is arriving"};
        }
        const std::string reason = "a later attempt to send it took over";
        remember(rival->id, {.state = State::failed, .reason = reason});
        close(rival, reason);
    }
    if (transfers_.size() == transfers_max) {
        return Status{.reason = "the receiver is busy with other files"};
    }
    transfers_.push_back({request.transfer, caller, Intake(offer, store_), ++last_stream_, now});
    return std::nullopt;
}

void Receiver::on_part(const Part& part, Time now) {
    const auto transfer = std::ranges::find(transfers_, part.stream, &Transfer::stream);
    if (transfer == transfers_.end() || transfer->intake.state() != State::receiving) {
        return;
    }
    transfer->heard_at = now;
    if (part.offset == transfer->intake.have() && part.data.size() <= transfer->promised_bytes()) {
        transfer->intake.append(part.data);
    } else {
        transfer->stream = ++last_stream_; // Parts were lost. The sender goes back to the first.
    }
}

Time Receiver::advance(Time now) {
    discount_own_absence(now);
    expected_at_ = never;
    for (auto next = transfers_.begin(); next != transfers_.end();) {
        const auto transfer = next++;
        if (transfer->intake.has_work()) {
            transfer->intake.work();
        }
        answer_if_due(*transfer, now);
        if (is_verdict(transfer->told.state) || now >= transfer->heard_at + silence_max) {
            close(transfer, "the sender fell silent");
        } else if (transfer->intake.has_work()) {
            expected_at_ = now;
        } else {
            const Time due = transfer->question ? transfer->question->answer_by : now + hold_max;
            expected_at_ = std::min(expected_at_, due);
        }
    }
    return expected_at_;
}

/// While a slow disk held this thread, no sender could be heard.
void Receiver::discount_own_absence(Time now) {
    if (now > expected_at_) {
        for (Transfer& transfer : transfers_) {
            transfer.heard_at = std::min(now, transfer.heard_at + (now - expected_at_));
        }
    }
}

void Receiver::answer_if_due(Transfer& transfer, Time now) {
    if (!transfer.question) {
        return;
    }
    transfer.intake.consider(transfer.question->proof);
    const Status status = status_of(transfer);
    const Status& told = transfer.told;
    // Answering for each part would cost a call for each.
    const bool is_worth_sending = status.limit > told.limit &&
                                  (status.limit - told.limit >= (status.limit - status.have) / 4);
    if (status.state != told.state || status.stream != told.stream || is_worth_sending ||
        now >= transfer.question->answer_by) {
        transfer.told = status;
        std::exchange(transfer.question, std::nullopt)->reply(status);
    }
}

Status Receiver::status_of(const Transfer& transfer) const {
    const Intake& intake = transfer.intake;
    Status status{
        .state = intake.state(), .have = intake.have(), .reason = intake.outcome().reason};
    if (status.state == State::receiving) {
        std::uint64_t free_bytes = window_bytes_;
        for (const Transfer& other : transfers_) {
            free_bytes -= &other == &transfer ? 0 : other.promised_bytes();
        }
        // Nobody gets it all, so that one sender that dies stops no other.
        const std::uint64_t share = window_bytes_ / std::max<std::size_t>(transfers_.size(), 2);
        const std::uint64_t allowed =
            std::min({share, free_bytes, intake.offer().size - status.have});
        status.limit = status.have + std::max(allowed, transfer.promised_bytes());
        status.topic = topic_;
        status.stream = transfer.stream;
    }
    return status;
}

void Receiver::close(Transfers::iterator transfer, const std::string& interruption) {
    Outcome outcome = transfer->intake.outcome();
    outcome.peer = transfer->caller;
    if (is_verdict(outcome.state)) {
        remember(transfer->id, status_of(*transfer));
    } else {
        outcome.reason = interruption;
    }
    const std::optional<Question> question = std::move(transfer->question);
    transfers_.erase(transfer);
    if (question) {
        question->reply({.state = State::failed, .reason = interruption});
    }
    report_(outcome);
}

void Receiver::remember(std::uint64_t id, const Status& verdict) {
    verdicts_.emplace_front(id, verdict);
    verdicts_.resize(std::min(verdicts_.size(), verdicts_max));
}

Receiver::Progress Receiver::progress() const {
    Progress sum{.files = transfers_.size()};
    for (const Transfer& transfer : transfers_) {
        sum.name = transfer.intake.offer().name;
        sum.have += transfer.intake.have();
        sum.size += transfer.intake.offer().size;
    }
    return sum;
}

} // namespace trunkline::cli::file
