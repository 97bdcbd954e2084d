#pragma once

#include "client/file/incoming_file.hh"

#include <deque>
#include <list>

namespace trunkline::client::file {

/// The receiving end of all transfers: who may send how much, and when each hears of it. It is
/// told the time, and touches no socket.
class Receiver {
public:
    static constexpr std::size_t transfers_max = 16;
    static constexpr Duration silence_max = std::chrono::seconds(10);
    static constexpr Duration hold_max = std::chrono::milliseconds(200);

    using Reply = std::function<void(const Status&)>;
    /// If the state is not final, the transfer was interrupted and can resume.
    using Report = std::function<void(const FileResult&)>;

    /// Senders together may have `window_bytes` on their way that are not yet written.
    Receiver(Store& store, std::string topic, std::uint64_t window_bytes, Report report);

    /// Before the first request.
    void set_topic(std::string topic) { topic_ = std::move(topic); }

    void on_request(const Request& request, const std::string& caller, Reply reply, Time now);
    void on_part(const Part& part, Time now);

    /// To be called after each of those, and at the time that it returns.
    Time advance(Time now);

    FileProgress progress() const;

private:
    struct PendingRequest {
        Reply reply;
        PrefixDigest prefix;
        Time answer_by;
    };

    struct Transfer {
        std::uint64_t id;
        std::string caller;
        IncomingFile file;
        std::uint64_t stream;
        Time heard_at;
        Status last_sent{};
        std::optional<PendingRequest> pending{};

        std::uint64_t promised_bytes() const;
    };
    using Transfers = std::list<Transfer>;

    std::optional<Status> admit(const Request& request, const std::string& caller, Time now);
    Status status_of(const Transfer& transfer) const;
    void answer_if_due(Transfer& transfer, Time now);
    void close(Transfers::iterator transfer, const std::string& interruption);
    void remember(std::uint64_t id, const Status& result);
    void discount_own_stall(Time now);

    Store& store_;
    std::string topic_;
    std::uint64_t window_bytes_;
    Report report_;
    Transfers transfers_;
    /// The last answers of recent transfers, for a sender that asks again because the answer was
    /// lost.
    std::deque<std::pair<std::uint64_t, Status>> finished_;
    Time expected_at_ = never;
};

} // namespace trunkline::client::file
