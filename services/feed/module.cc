#include "services/feed/module.hh"

#include "base/event/log.hh"
#include "dataplane/match/filter.hh"
#include "gateway/clients/tenants.hh"
#include "nic/dpdk/port.hh"
#include "nic/uring/udp.hh"
#include "services/feed/settings.hh"
#include "services/feed/worker/inbound_feed.hh"
#include "services/feed/worker/outbound_feed.hh"

namespace trunkline::ctrl {
namespace {

using edge::feed::InboundFeed;
using edge::feed::OutboundFeed;

[[noreturn]] void refuse_feed(const FeedConfig& feed, std::string_view problem) {
    throw std::runtime_error(std::string(feed.key()) + ' ' +
                             FeedError(feed, std::string(problem)).what());
}

dataplane::Access access_of(const FeedConfig& feed, const Config& config,
                            const tls::Identity& identity) {
    return access_within(config.tenant_of(feed.tenant, own_tenant(config, identity)), config);
}

void check_terms(const FeedConfig& feed, const dataplane::Access& access, const Config& config) {
    const dataplane::Access::Resolved resolved = access.resolve(feed.topic);
    if (!resolved.error.empty()) {
        refuse_feed(feed, resolved.is_forbidden ? "that topic is another tenant's; give tenant=NAME"
                                                : resolved.error);
    }
    if (wire::shard_in_topic(resolved.topic) >= config.dataplane_shards) {
        refuse_feed(feed, "no such shard: they are numbered from 0 to dataplane_shards - 1");
    }
    const auto compiled = dataplane::selector::Filter::compile(feed.selector, feed.pattern);
    if (!compiled.filter) {
        refuse_feed(feed, compiled.error.describe());
    }
}

nic::Endpoint endpoint_of(const FeedConfig::Address& address) {
    return {address.ip.bytes, address.port};
}

} // namespace

struct UdpFeeds::Feed {
    FeedConfig config;
    dataplane::Access access;
    nic::dpdk::Port* port; // Null on a kernel socket.
    std::shared_ptr<InboundFeed> inbound;
    std::shared_ptr<OutboundFeed> outbound;
    nic::Endpoint source; // Of an outbound one.
    bool has_failed = false;
};

UdpFeeds::UdpFeeds(const Config& config, const tls::Identity& identity,
                   dataplane::Dataplane& dataplane, const DpdkPorts& ports)
    : dataplane_(dataplane) {
    check(config, identity);
    for (const FeedConfig& each : feeds_of(config)) {
        const std::array<nic::dpdk::Port*, 3> by_path{nullptr, ports.lanes(), ports.feeds()};
        Feed& feed = feeds_.emplace_back(each, access_of(each, config, identity),
                                         by_path.at(static_cast<std::size_t>(each.path)));
        try {
            each.is_inbound ? open_inbound(feed) : open_outbound(feed);
        } catch (const std::system_error& error) {
            refuse_feed(each, error.what());
        }
    }
}

void UdpFeeds::check(const Config& config, const tls::Identity& identity) {
    for (const FeedConfig& feed : feeds_of(config)) {
        check_terms(feed, access_of(feed, config, identity), config);
    }
}

UdpFeeds::~UdpFeeds() = default;

// Its frames may be of any shard, so these feeds are simply dealt out.
void UdpFeeds::open_outbound(Feed& feed) {
    const FeedConfig& config = feed.config;
    const unsigned worker = (feeds_.size() - 1) % dataplane_.settings().workers;
    const nic::Endpoint to = endpoint_of(config.address);
    std::unique_ptr<nic::DatagramSender> sender;
    if (feed.port != nullptr) {
        const std::uint16_t from_port = config.from->port != 0 ? config.from->port : to.port;
        sender = feed.port->queue(worker).make_sender({to.as_ipv4(), from_port, config.mac});
    } else {
        const auto from = config.from ? std::optional(endpoint_of(*config.from)) : std::nullopt;
        const auto hops = static_cast<int>(std::max(config.hops, 1U));
        sender = std::make_unique<nic::uring::UdpSender>(
            dataplane_.ring(worker), nic::uring::SendingSocket({to, from, config.interface, hops}));
    }
    feed.source = sender->source();
    feed.outbound = std::make_shared<OutboundFeed>(
        dataplane_.pipeline(worker), dataplane_.new_task_id(), std::move(sender),
        OutboundFeed::Options{feed.access, config.topic, config.selector, config.pattern});
    adopt(feed, feed.outbound);
}

// It runs on its shard's worker, so its frames cross to no other.
void UdpFeeds::open_inbound(Feed& feed) {
    const FeedConfig& config = feed.config;
    const auto [topic, key_hash] = wire::frame_address_of(feed.access.resolve(config.topic).topic);
    InboundFeed::Options options{.tenant = feed.access.tenant_id,
                                 .topic = std::string(topic),
                                 .key_hash = key_hash.value_or(config.key_hash),
                                 .tier =
                                     config.is_telemetry ? wire::Tier::telemetry : wire::Tier::bulk,
                                 .backlog_bytes = config.backlog_bytes};
    for (const Feed& other : feeds_) {
        if (other.outbound) {
            options.own_sources.push_back(other.source);
        }
    }
    const dataplane::Settings& settings = dataplane_.settings();
    const unsigned worker = settings.owner_of(wire::shard_of(options.key_hash, settings.shards));
    std::unique_ptr<nic::DatagramReceiver> receiver =
        feed.port != nullptr
            ? feed.port->listen(config.address.port, worker)
            : std::make_unique<nic::uring::UdpReceiver>(
                  dataplane_.ring(worker),
                  nic::uring::listen_udp(endpoint_of(config.address), config.interface));
    feed.inbound =
        std::make_shared<InboundFeed>(dataplane_.pipeline(worker), dataplane_.new_task_id(),
                                      std::move(receiver), std::move(options));
    adopt(feed, feed.inbound);
    if (!config.address.ip.is_loopback()) {
        log::info("the feed " + config.name + " publishes to " + config.topic +
                  " whatever anyone sends to " + config.address.to_string() +
                  (feed.port != nullptr ? ", MAC " + feed.port->mac() : ""));
    }
}

void UdpFeeds::adopt(Feed& feed, std::shared_ptr<dataplane::Task> task) {
    dataplane_.adopt(std::move(task), [&feed](const dataplane::Task& retired) {
        feed.has_failed = true;
        log::error(std::string(feed.config.key()) + ": the feed " + feed.config.name +
                   " cannot run: " + std::string(retired.close_reason()));
    });
}

void UdpFeeds::stop_publishing() {
    for (const Feed& feed : feeds_) {
        if (feed.inbound) {
            dataplane_.submit_to(feed.inbound->id(), &dataplane::Task::dismiss);
        }
    }
}

std::vector<Status::Feed> UdpFeeds::describe(const std::optional<std::string>& only_tenant) const {
    std::vector<Status::Feed> listed;
    for (const Feed& feed : feeds_) {
        if (only_tenant && feed.access.tenant.view() != *only_tenant) {
            continue;
        }
        const bool is_up = feed.inbound || feed.outbound->is_subscribed();
        Status::Feed& status = listed.emplace_back(
            feed.config.name, feed.inbound ? "in" : "out", feed.config.address.to_string(),
            feed.port != nullptr ? "dpdk" : "uring", std::string(feed.access.tenant.view()),
            feed.config.topic, feed.inbound ? feed.inbound->worker() : feed.outbound->worker(),
            feed.has_failed ? "failed"
            : is_up         ? "up"
                            : "subscribing");
        if (feed.inbound) {
            const InboundFeed::Counters& counters = feed.inbound->counters();
            status.datagrams = counters.published.frames.get();
            status.bytes = counters.published.bytes.get();
            status.drops = counts_of(counters.drops);
            status.backlog_bytes = counters.backlog_bytes.get();
        } else {
            const nic::DatagramSender::Counters& counters = feed.outbound->counters();
            status.datagrams = counters.datagrams.get();
            status.bytes = counters.bytes.get();
            status.drops = counts_of(counters.drops);
            status.missed = feed.outbound->frames_missed();
        }
    }
    return listed;
}

} // namespace trunkline::ctrl
