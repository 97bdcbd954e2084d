#pragma once

#include "protocols/openwire/worker/message.hh"

namespace trunkline::gateway::openwire {

/// Tells a Java client which temporary destinations there are. It sends to no other.
class Advisories {
public:
    /// What every Java client watches, unless it is told not to.
    static constexpr std::string_view topic =
        "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic";

    Advisories(dataplane::Temporaries& temporaries, dataplane::Job& client,
               dataplane::TenantId tenant)
        : temporaries_(temporaries), watch_(client), tenant_(tenant) {}

    void start(const Id& consumer);
    void stop() {
        watch_.stop();
        consumer_ = {};
    }
    bool has_news() const { return !consumer_.empty() && temporaries_.after(tenant_, told_until_); }
    /// False if there is none.
    bool write_next(Outbox& outbox);
    /// Ahead of a request, which can overtake the news of where its reply is to go.
    void introduce(Outbox& outbox, const Destination& reply_to);

private:
    void write(Outbox& outbox, const Destination& destination, bool is_there);

    dataplane::Temporaries& temporaries_;
    dataplane::Temporaries::Watch watch_;
    const dataplane::TenantId tenant_;
    FixedString<256> consumer_; // Its id, as it came.
    std::uint64_t started_at_ = 0;
    std::uint64_t told_until_ = 0;
    std::int64_t written_ = 0;
};

} // namespace trunkline::gateway::openwire
