#pragma once

#include "dataplane/dataplane.hh"
#include "gateway/admin/status.hh"
#include "gateway/dpdk_ports.hh"
#include "tls/identity.hh"

#include <list>

namespace trunkline::ctrl {

/// Opens the UDP feeds of the config and hands them to the workers, for the gateway's life.
class UdpFeeds {
public:
    /// Before the workers start. Both throw std::runtime_error; check() opens nothing.
    UdpFeeds(const Config& config, const tls::Identity& identity, dataplane::Dataplane& dataplane,
             const DpdkPorts& ports);
    static void check(const Config& config, const tls::Identity& identity);
    ~UdpFeeds();

    /// On the control core.
    std::vector<Status::Feed> describe(const std::optional<std::string>& only_tenant) const;

    /// For the end of a drain. Datagrams that come later are dropped.
    void stop_publishing();

private:
    struct Feed;

    void open_outbound(Feed& feed);
    void open_inbound(Feed& feed);
    void adopt(Feed& feed, std::shared_ptr<dataplane::Task> task);

    dataplane::Dataplane& dataplane_;
    std::list<Feed> feeds_;
};

} // namespace trunkline::ctrl
