#include "client/file/sender.hh"

#include <algorithm>
#include <utility>

namespace trunkline::client::file {
namespace {

/// A busy sender still asks this often, or the receiver would take it for dead.
constexpr Duration asking_interval = std::chrono::seconds(1);
constexpr Duration probe_interval = std::chrono::seconds(1);
constexpr Duration retry_pause = std::chrono::milliseconds(100);

} // namespace

Sender::Sender(std::uint64_t transfer, Offer offer, ReadableFile& source, Duration timeout,
               Time now)
    : transfer_(transfer), offer_(std::move(offer)), source_(source), timeout_(timeout),
      hasher_(offer_.hash), buffer_(std::min<std::uint64_t>(part_bytes, offer_.size)),
      asked_at_(now), paused_until_(now), advanced_at_(now) {}

Sender::Step Sender::next(Time now) {
    if (now < paused_until_) {
        return Pause{paused_until_};
    }
    const bool is_receiving = status_.state == State::receiving;
    const bool must_hash = hasher_.bytes() < status_.have;
    const bool may_send = is_receiving && sent_ < status_.limit;
    if (now < asked_at_ + asking_interval) {
        if (must_hash) {
            hasher_.step_towards(status_.have, source_);
            return Pause{now};
        }
        if (may_send) {
            probe_at_ = now + probe_interval;
            return read_part();
        }
    }
    // The receiver sees a loss only by the part that follows it, so the last needs one behind it.
    if (is_receiving && sent_ > status_.have && now >= probe_at_) {
        probe_at_ = now + probe_interval;
        return Part{status_.stream, sent_, {}};
    }
    asked_at_ = now;
    return Request{transfer_, offer_, hasher_.prefix(), !must_hash && !may_send};
}

Part Sender::read_part() {
    const Extent extent = status_.takes_holes ? source_.extent_at(sent_) : Extent{offer_.size};
    const MutableBytes data(buffer_.data(),
                            std::min(buffer_.size(), std::min(status_.limit, extent.end) - sent_));
    source_.read(sent_, data);
    // What is sent again has been hashed.
    hasher_.add(data.subspan(std::min(hasher_.bytes() - sent_, data.size())));
    const std::uint64_t offset = std::exchange(sent_, sent_ + data.size());
    return extent.is_hole ? Part{status_.stream, offset, {}, data.size()}
                          : Part{status_.stream, offset, data};
}

void Sender::on_status(const Status& status, Time now) {
    check(status);
    unanswered_since_.reset();
    asked_at_ = now;
    if (status.state == State::queued) {
        paused_until_ = now + retry_pause;
    } else if (status.state == State::checking && hasher_.bytes() > status.have) {
        hasher_ = Hasher(offer_.hash);
    }
    if (status.state == State::receiving) {
        const bool is_new = status.topic != status_.topic || status.stream != status_.stream;
        sent_ = is_new ? status.have : std::max(sent_, status.have);
        resumed_at_ = status_.state == State::receiving ? resumed_at_ : status.have;
    } else if (status.state == State::stored && status_.state == State::checking) {
        resumed_at_ = offer_.size;
    }
    const bool awaits_parts = status.state == State::receiving && status.have < status.limit;
    if (!awaits_parts || status.state != status_.state || status.have != status_.have) {
        advanced_at_ = now;
    } else if (now - advanced_at_ >= timeout_) {
        throw Error(ErrorCode::timed_out,
                    "the receiver answers, but no part has reached it in time");
    }
    status_ = status;
}

void Sender::check(const Status& status) const {
    const bool claims_success = is_final(status.state) && status.state != State::failed;
    if (std::max(status.have, status.limit) > offer_.size ||
        (claims_success && hasher_.bytes() != offer_.size)) {
        throw Error(ErrorCode::call_failed, "the receiver's answer does not fit the file");
    }
}

void Sender::on_no_answer(std::string_view reason, Time now) {
    unanswered_since_ = unanswered_since_.value_or(asked_at_);
    if (now - *unanswered_since_ >= timeout_) {
        throw Error(ErrorCode::no_answer, std::string(reason));
    }
    paused_until_ = now + retry_pause;
    advanced_at_ = now;
}

Request Sender::cancel_request() const {
    return {.transfer = transfer_, .offer = offer_, .is_leaving = true};
}

FileProgress Sender::progress() const {
    return status_.state == State::checking
               ? FileProgress{1, offer_.name, hasher_.bytes(), status_.have, status_.state}
               : FileProgress{1, offer_.name, status_.have, offer_.size, status_.state};
}

FileResult Sender::result() const {
    const std::string digest = status_.state == State::failed ? "" : hasher_.prefix().digest;
    return {offer_.name,    offer_.size, offer_.hash, status_.state,
            status_.reason, digest,      resumed_at_};
}

} // namespace trunkline::client::file
