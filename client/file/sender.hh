#pragma once

#include "client/file/storage.hh"

namespace trunkline::client::file {

/// The sending end of one transfer. It is told the time, and touches no socket.
class Sender {
public:
    struct Pause {
        Time until;
    };
    /// A part is published, and lasts until the next step. A request is a call, whose result goes
    /// to on_status() or on_no_answer().
    using Step = std::variant<Part, Request, Pause>;

    /// `timeout` is how long it goes on without an answer, or without a part arriving.
    Sender(std::uint64_t transfer, Offer offer, ReadableFile& source, Duration timeout, Time now);

    Step next(Time now);

    /// These throw Error when the sender gives up.
    void on_status(const Status& status, Time now);
    void on_no_answer(std::string_view reason, Time now);

    /// Lets the receiver free the name and the window at once.
    Request cancel_request() const;

    const Status& status() const { return status_; }
    FileProgress progress() const;
    FileResult result() const;

private:
    Part read_part();
    void check(const Status& status) const;

    std::uint64_t transfer_;
    Offer offer_;
    ReadableFile& source_;
    Duration timeout_;
    Hasher hasher_;
    std::vector<std::byte> buffer_;
    Status status_;
    std::uint64_t sent_ = 0;
    std::uint64_t resumed_at_ = 0;
    Time asked_at_;
    Time paused_until_;
    Time advanced_at_;
    Time probe_at_ = never;
    std::optional<Time> unanswered_since_;
};

} // namespace trunkline::client::file
