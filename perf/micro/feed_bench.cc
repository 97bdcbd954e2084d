#include "perf/micro/feed_bench.hh"

#include "nic/dpdk/port.hh"
#include "perf/bridge/bridge.hh"

#include <thread>

namespace trunkline::perf {
namespace {

using namespace std::chrono_literals;
using nic::dpdk::Port;

// 198.18.0.0/15 is set aside for benchmarks. On each network the tester is .1 and the gateway .2.
constexpr std::uint32_t source_network = 0xc612'0000;
constexpr std::uint32_t sink_network = 0xc613'0000;
constexpr std::uint16_t feed_port = 5000;

constexpr std::size_t packets_per_step = 256;
constexpr Duration tester_nap = 50us;
constexpr Duration marker_interval = 10ms;

/// RFC 2544 waits 2 s for the last frames of a trial of 60 s. A shorter trial gets the same share,
/// or the gateways' queues would pass for throughput.
constexpr int trial_per_wait = 30;

std::string feed_socket(const Rig& rig, End end) {
    return ",socket=" + rig.dir(end) + "-feed";
}

BridgeOptions gateway_options(const Rig& rig, End end, std::vector<std::string> defines) {
    const std::string port = std::to_string(feed_port);
    const bool is_source = end == End::source;
    defines.insert(
        defines.begin(),
        {"feed_dpdk_device=net_memif1,role=server" + feed_socket(rig, end),
         is_source ? "feed_dpdk_address=198.18.0.2/24" : "feed_dpdk_address=198.19.0.2/24",
         is_source ? "feeds_in=feed listen=198.18.0.2:" + port
                   : "feeds_out=feed from=198.19.0.2 to=198.19.0.1:" + port});
    return {.transport = "dpdk", .clients = "shm", .defines = std::move(defines)};
}

/// The largest rings that memif has, since the tester may share a core with a gateway's worker.
std::array<nic::dpdk::Settings, 2> tester_ports(const Rig& rig) {
    return {{{.device = "net_memif0,role=client,rsize=14" + feed_socket(rig, End::source),
              .ip = IpAddress::from_ipv4(source_network + 1),
              .udp_senders = 1},
             {.device = "net_memif1,role=client,rsize=14" + feed_socket(rig, End::sink),
              .ip = IpAddress::from_ipv4(sink_network + 1)}}};
}

void ignore_log(nic::dpdk::LogLevel /*level*/, std::string_view /*text*/) {}

} // namespace

class FeedBench::Tester final : private nic::Waker, private nic::DatagramSink {
public:
    explicit Tester(const std::array<nic::dpdk::Settings, 2>& ports)
        : eal_(Port::start_dpdk(ports, 1, ignore_log)),
          source_(eal_, ports[0], 1, ignore_log, [](unsigned) {}),
          sink_(eal_, ports[1], 1, ignore_log, [](unsigned) {}),
          sender_(source_.queue(0).make_sender(
              {{IpAddress::from_ipv4(source_network + 2), feed_port}, feed_port})),
          receiver_(sink_.listen(feed_port, 0)) {
        sender_->start(*this);
        receiver_->start(*this);
    }

    /// Sends empty datagrams until one comes through. A feed keeps its order, so then nothing of
    /// the last trial is left. False if `limit` passes first.
    bool settle(Duration limit) {
        checker_.reset();
        has_marker_ = false;
        const Time deadline = Clock::now() + limit;
        for (Time now = Clock::now(), send_at = now; !has_marker_ && now < deadline;
             now = Clock::now()) {
            if (now >= send_at) {
                sender_->send({});
                send_at = now + marker_interval;
            }
            poll(now);
        }
        return has_marker_;
    }

    const Tally& tally() const { return checker_->tally(); }

    Outcome offer(const Plan& plan, std::uint64_t count, Duration limit) {
        checker_.emplace(plan);
        const Time start = Clock::now();
        std::uint64_t next = 0;
        for (Time now = start; tally().frames < count && now < start + limit; now = Clock::now()) {
            const double elapsed_s = Seconds(now - start).count();
            const auto due = static_cast<std::uint64_t>(elapsed_s * plan.frames_per_s) + 1;
            for (const auto end = std::min({due, count, next + packets_per_step}); next < end;
                 ++next) {
                const MutableBytes payload = MutableBytes(payload_).first(plan.size_of(next));
                fill_body(next, 0, payload);
                if (!sender_->send(payload)) {
                    return Outcome::refused;
                }
            }
            poll(now);
        }
        return tally().frames == count ? Outcome::passed : Outcome::missing;
    }

private:
    void poll(Time now) {
        std::size_t work = 0;
        for (Port* port : {&source_, &sink_}) {
            work += port->queue(0).transmit(now);
            work += port->queue(0).receive(now);
        }
        if (work < packets_per_step / 4) { // It has caught up, and the core is a gateway's too.
            std::this_thread::sleep_for(tester_nap);
        }
    }

    void wake() override {}
    void on_datagram(const Endpoint& /*from*/, Bytes payload) override {
        if (payload.empty()) {
            has_marker_ = true;
        } else if (checker_) {
            checker_->check(0, payload);
        }
    }

    std::shared_ptr<const nic::dpdk::Eal> eal_;
    Port source_;
    Port sink_;
    std::unique_ptr<nic::DatagramSender> sender_;
    std::unique_ptr<nic::DatagramReceiver> receiver_;
    std::array<std::byte, 1500> payload_{};
    std::optional<Checker> checker_;
    bool has_marker_ = false;
};

FeedBench::FeedBench(const std::vector<std::string>& defines) {
    rig_.spawn([&] { run_sink_gateway(rig_, gateway_options(rig_, End::sink, defines)); });
    rig_.require([&] { return rig_.board().is_gateway_up.load(); }, "the sink's gateway");
    rig_.spawn([&] { run_source_gateway(rig_, gateway_options(rig_, End::source, defines)); });
    rig_.require([&] { return rig_.board().is_linked.load(); }, "a link over dpdk");
    tester_ = std::make_unique<Tester>(tester_ports(rig_));
}

FeedBench::~FeedBench() = default;

FeedBench::Outcome FeedBench::trial(const std::vector<std::size_t>& frame_sizes,
                                    double packets_per_s, Duration duration) {
    Plan plan{.sizes = frame_sizes, .keys = 1, .frames_per_s = packets_per_s};
    for (std::size_t& size : plan.sizes) {
        size -= packet_overhead_bytes;
    }
    rig_.require([&] { return tester_->settle(1s); }, "a datagram to come through");
    const auto count =
        static_cast<std::uint64_t>(std::max(packets_per_s * Seconds(duration).count(), 1.0));
    const Outcome outcome = tester_->offer(plan, count, duration + duration / trial_per_wait);
    rig_.wait([] { return false; }, 0s); // It throws on an interrupt, or if a gateway has died.
    if (rig_.board().has_lost_link) {
        throw std::runtime_error("the link did not stay on dpdk for the whole run");
    }
    if (const Tally& tally = tester_->tally();
        tally.corrupt + tally.duplicated + tally.reordered > 0) {
        throw std::runtime_error("datagrams arrived damaged, repeated or out of order");
    }
    return outcome;
}

} // namespace trunkline::perf
