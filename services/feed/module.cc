#include "base/event/log.hh"
#include "dataplane/match/filter.hh"
#include "gateway/admin/report.hh"
#include "gateway/clients/clients.hh"
#include "gateway/clients/tenants.hh"
#include "gateway/dpdk_ports.hh"
#include "nic/dpdk/port.hh"
#include "nic/uring/udp.hh"
#include "services/feed/settings.hh"
#include "services/feed/worker/inbound_feed.hh"
#include "services/feed/worker/outbound_feed.hh"

namespace trunkline::gateway::feed {
namespace {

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

struct Feed {
    FeedConfig config;
    dataplane::Access access;
    nic::dpdk::Port* port; // Null on a kernel socket.
    std::shared_ptr<InboundFeed> inbound;
    std::shared_ptr<OutboundFeed> outbound;
    Endpoint source; // Of an outbound one.
    std::atomic<bool> has_failed = false;
};

/// Opens the UDP feeds of the config and hands them to the workers, for the gateway's life.
class FeedModule final : public Module {
public:
    explicit FeedModule(const Host& host);

    Reporter report(const std::optional<std::string>& only_tenant) const override;
    void drain(Drain::Stage stage) override;

private:
    void open_outbound(Feed& feed);
    void open_inbound(Feed& feed);
    void adopt(Feed& feed, std::shared_ptr<dataplane::Task> task);

    const Host& host_;
    std::list<Feed> feeds_; // Any thread may read them.
};

void check_feeds(const Config& config, const tls::Identity& identity) {
    for (const FeedConfig& feed : feeds_of(config)) {
        check_terms(feed, access_of(feed, config, identity), config);
    }
}

FeedModule::FeedModule(const Host& host) : host_(host) {
    check_feeds(host.config, host.identity);
    const std::array<nic::dpdk::Port*, 3> by_path{nullptr, host.dpdk.find(),
                                                  host.dpdk.find("feed_")};
    for (const FeedConfig& each : feeds_of(host.config)) {
        Feed& feed = feeds_.emplace_back(each, access_of(each, host.config, host.identity),
                                         by_path.at(static_cast<std::size_t>(each.path)));
        try {
            each.is_inbound ? open_inbound(feed) : open_outbound(feed);
        } catch (const std::system_error& error) {
            refuse_feed(each, error.what());
        }
    }
}

// Its frames may be of any shard, so these feeds are simply dealt out.
void FeedModule::open_outbound(Feed& feed) {
    const FeedConfig& config = feed.config;
    const unsigned worker = (feeds_.size() - 1) % host_.dataplane.settings().workers;
    const Endpoint to = config.address;
    const dataplane::Placement placement = host_.dataplane.place(worker);
    std::unique_ptr<nic::DatagramSender> sender;
    if (feed.port != nullptr) {
        const std::uint16_t from_port = config.from->port != 0 ? config.from->port : to.port;
        sender = feed.port->queue(worker).make_sender({to, from_port, config.mac});
    } else {

        const auto hops = static_cast<int>(std::max(config.hops, 1U));
        sender = std::make_unique<nic::uring::UdpSender>(
            placement.uring, nic::uring::SendingSocket({to, config.from, config.interface, hops}));
    }
    feed.source = sender->source();
    feed.access.quota = host_.clients.subscription_quota(feed.access.tenant.view());
    feed.outbound = std::make_shared<OutboundFeed>(
        placement, std::move(sender),
        OutboundFeed::Options{feed.access, config.topic, config.selector, config.pattern});
    adopt(feed, feed.outbound);
}

// It runs on its shard's worker, so its frames cross to no other.
void FeedModule::open_inbound(Feed& feed) {
    const FeedConfig& config = feed.config;
    const dataplane::Access::Address address = feed.access.address(config.topic);
    InboundFeed::Options options{.tenant = feed.access.tenant_id,
                                 .topic = std::string(address.topic),
                                 .key_hash = address.key_hash.value_or(config.key_hash),
                                 .tier =
                                     config.is_telemetry ? wire::Tier::telemetry : wire::Tier::bulk,
                                 .backlog_bytes = config.backlog_bytes};
    for (const Feed& other : feeds_) {
        if (other.outbound) {
            options.own_sources.push_back(other.source);
        }
    }
    const dataplane::Settings& settings = host_.dataplane.settings();
    const unsigned worker = settings.owner_of(wire::shard_of(options.key_hash, settings.shards));
    const dataplane::Placement placement = host_.dataplane.place(worker);
    std::unique_ptr<nic::DatagramReceiver> receiver =
        feed.port != nullptr
            ? feed.port->listen(config.address.port, worker)
            : std::make_unique<nic::uring::UdpReceiver>(
                  placement.uring, nic::uring::listen_udp(config.address, config.interface));
    feed.inbound =
        std::make_shared<InboundFeed>(placement, std::move(receiver), std::move(options));
    adopt(feed, feed.inbound);
    if (!config.address.ip.is_loopback()) {
        log::info("the feed " + config.name + " publishes to " + config.topic +
                  " whatever anyone sends to " + config.address.to_string() +
                  (feed.port != nullptr ? ", MAC " + feed.port->mac() : ""));
    }
}

void FeedModule::adopt(Feed& feed, std::shared_ptr<dataplane::Task> task) {
    host_.dataplane.adopt(std::move(task), [&feed](const dataplane::Task& retired) {
        feed.has_failed = true;
        log::error(std::string(feed.config.key()) + ": the feed " + feed.config.name +
                   " cannot run: " + std::string(retired.close_reason()));
    });
}

// Datagrams that come later are dropped.
void FeedModule::drain(Drain::Stage stage) {
    for (const Feed& feed : feeds_) {
        if (feed.inbound && stage == Drain::Stage::closing) {
            host_.dataplane.send_to_task(feed.inbound->id(), dataplane::command::Drain{});
        }
    }
}

void report_feed(const Feed& feed, Report& report) {
    const FeedConfig& config = feed.config;
    const bool is_up = feed.inbound || feed.outbound->is_subscribed();
    const std::string state = feed.has_failed ? "failed" : is_up ? "up" : "subscribing";
    const char* direction = feed.inbound ? "in" : "out";
    const Labels labels{{"feed", config.name}, {"direction", direction}};
    Metrics& metrics = report.metrics;
    metrics.add("feed_up", "Whether the feed is running.", labels, state == "up");

    std::uint64_t datagrams = 0;
    std::uint64_t dropped = 0;
    const auto add_volume = [&](const Counter& passed, const Counter& bytes, const auto& drops) {
        datagrams = passed.get();
        drops.for_each([&](auto, std::uint64_t count) { dropped += count; });
        metrics.add("feed_datagrams_total", "Datagrams that became frames, or were sent.", labels,
                    datagrams);
        metrics.add("feed_bytes_total", "Payload bytes of those datagrams.", labels, bytes.get());
        metrics.add_by_reason("feed_datagrams_dropped_total",
                              "Datagrams that a feed did not pass on.", labels, drops);
    };
    const std::uint64_t missed = feed.inbound ? 0 : feed.outbound->frames_missed();
    if (feed.inbound) {
        const InboundFeed::Counters& counters = feed.inbound->counters();
        add_volume(counters.published.frames, counters.published.bytes, counters.drops);
        metrics.add("feed_backlog_bytes", "Datagrams that wait to become frames.", labels,
                    counters.backlog_bytes.get());
    } else {
        const nic::DatagramSender::Counters& counters = feed.outbound->counters();
        add_volume(counters.datagrams, counters.bytes, counters.drops);
        metrics.add("feed_frames_missed_total", "Frames that were shed on their way to the feed.",
                    labels, missed);
    }
    report.status["feeds"].push_back(
        {{"name", config.name},
         {"direction", direction},
         {"address", config.address.to_string()},
         {"transport", feed.port != nullptr ? "dpdk" : "uring"},
         {"tenant", feed.access.tenant.view()},
         {"topic", config.topic},
         {"worker", feed.inbound ? feed.inbound->worker() : feed.outbound->worker()},
         {"state", state},
         {"datagrams", datagrams},
         {"dropped", dropped},
         {"missed", missed}});
}

Reporter FeedModule::report(const std::optional<std::string>& only_tenant) const {
    return [this, only_tenant](Report& report) {
        nic::dpdk::Port* port = host_.dpdk.find("feed_");
        report.status["feed_dpdk"] = port != nullptr ? json_of(*port, false) : Json();
        if (port != nullptr) {
            add_dpdk_port(report.metrics, host_.config, "feeds", *port);
        }
        report.status["feeds"] = Json::array();
        for (const Feed& feed : feeds_) {
            if (!only_tenant || feed.access.tenant.view() == *only_tenant) {
                report_feed(feed, report);
            }
        }
    };
}

void plan_ports(const Config& config, std::vector<nic::dpdk::Settings>& ports) {
    const Settings& own = config.of<Settings>();
    ports.push_back({.device = own.dpdk_device,
                     .ip = own.dpdk_ip,
                     .prefix_length = own.dpdk_prefix_length,
                     .router_ip = own.dpdk_router,
                     .vlan = own.dpdk_vlan,
                     .mtu = own.dpdk_mtu,
                     .queues = own.dpdk_queues,
                     .huge_pages = config.dpdk_huge_pages,
                     .eal_arguments = config.dpdk_eal_args,
                     .key_prefix = "feed_"});
    for (const FeedConfig& feed : feeds_of(config)) {
        if (!feed.is_inbound && feed.path != FeedConfig::Path::kernel) {
            ++(feed.path == FeedConfig::Path::lanes_port ? ports.front() : ports.back())
                  .udp_senders;
        }
    }
}

} // namespace

extern const ModuleType module_type{.keys = keys,
                                    .resolve = check_keys,
                                    .plan_dpdk_ports = plan_ports,
                                    .check = check_feeds,
                                    .create = create<FeedModule>};

} // namespace trunkline::gateway::feed
