#include "perf/bridge/bridge.hh"

#include "gateway/admin/status_collector.hh"
#include "gateway/gateway.hh"
#include "perf/bridge/client_pktgen.hh"
#include "perf/bridge/worker_pktgen.hh"
#include "wire/local_socket.hh"

#include <iostream>

namespace trunkline::perf {
namespace {

using namespace std::chrono_literals;

constexpr Duration sink_patience = 30s;

gateway::Config config_for(const Rig& rig, End end, const BridgeOptions& options) {
    const tls::Files& files = rig.certificate(end);
    const std::string port = std::to_string(rig.port());
    std::vector<std::string> defines{"tls_ca=" + files.ca,
                                     "tls_cert=" + files.cert,
                                     "tls_key=" + files.key,
                                     "state_dir=" + rig.dir(end),
                                     "worker_cores=" + std::to_string(Rig::core(end)),
                                     "broker_port=" + (end == End::sink ? port : "0"),
                                     "admin_port=0",
                                     "log_level=warn"};
    if (end == End::source) {
        defines.push_back("regional_peers=127.0.0.1:" + port);
    }
    if (options.transport == "dpdk") {
        defines.push_back("dpdk_device=" + rig.memif(end));
        defines.emplace_back(end == End::sink ? "dpdk_address=192.0.2.1/24"
                                              : "dpdk_address=192.0.2.2/24");
    }
    defines.insert(defines.end(), options.defines.begin(), options.defines.end());
    gateway::LoadedConfig loaded = gateway::load_config({}, defines, nullptr);
    for (const std::string& warning : loaded.warnings) {
        std::cerr << "trunkline-perf: warning: " << warning << '\n';
    }
    return std::move(loaded.config);
}

template <typename WorkerEnd, typename... More>
void adopt(const gateway::Gateway& running, const Plan& plan, Board& board, const More&... more) {
    dataplane::Dataplane& dataplane = running.host().dataplane;
    dataplane.adopt(std::make_shared<WorkerEnd>(dataplane.place(0), plan, board, more...),
                    [](const dataplane::Task&) {});
}

double longest_pause_ms(Rig& rig) {
    rig.wait([] { return false; }, 2s);
    const double longest = static_cast<double>(rig.board().longest_pause_us.get()) / 1e3;
    rig.board().longest_pause_us.set(0);
    return longest;
}

} // namespace

void run_sink_gateway(const Rig& rig, const BridgeOptions& options) {
    gateway::Gateway running(config_for(rig, End::sink, options));
    if (options.clients.empty()) {
        std::vector<std::string> selectors = options.selectors;
        selectors.push_back(options.late_selector);
        adopt<WorkerSink>(running, options.plan, rig.board(), selectors);
    }
    rig.board().is_gateway_up = true;
    running.run();
}

// It watches the link for the whole run, so that a fall-back cannot pass for the transport asked
// for.
void run_source_gateway(const Rig& rig, const BridgeOptions& options) {
    gateway::Gateway running(config_for(rig, End::source, options));
    Timer timer(running.host().control);
    Board& board = rig.board();
    std::function<void(gateway::Status)> watch = [&](const gateway::Status& status) {
        const bool is_up =
            !status.links.empty() && status.links[0].state == "up" &&
            std::ranges::all_of(status.links[0].lanes, [&](const gateway::Status::Lane& lane) {
                return lane.transport == options.transport;
            });
        if (board.is_linked.exchange(is_up) != is_up) {
            if (!is_up) {
                board.has_lost_link = true;
            } else if (options.clients.empty() && !board.has_lost_link) {
                adopt<WorkerSource>(running, options.plan, board);
            }
        }
        timer.set(is_up ? 200ms : 20ms, [&] { running.host().status.take_status({}, watch); });
    };
    running.host().status.take_status({}, watch);
    running.run();
}

BridgeResult run_bridge(const BridgeOptions& options) {
    Rig rig;
    Board& board = rig.board();
    const auto attachment = [&](End end) {
        return Attachment{rig.dir(end) + "/" + std::string(wire::local_socket_name),
                          std::string(wire::global_topic), options.clients == "shm"};
    };

    rig.spawn([&] { run_sink_gateway(rig, options); });
    if (!options.clients.empty()) {
        rig.require([&] { return board.is_gateway_up.load(); }, "the sink's gateway");
        rig.spawn([&] {
            run_client_sink(attachment(End::sink), options.plan, sink_patience, board, [] {});
        });
    }
    rig.require([&] { return board.is_listening.load(); }, "the sink to subscribe");
    rig.spawn([&] { run_source_gateway(rig, options); });
    rig.require([&] { return board.is_linked.load(); }, "a link over " + options.transport);
    if (!options.clients.empty()) {
        rig.spawn(
            [&] { run_client_source(attachment(End::source), options.plan, UINT64_MAX, board); });
    }

    const Rate rate = rig.measure(options.duration, options.on_second);
    double pause_before_ms = 0;
    double pause_after_ms = 0;
    if (!options.late_selector.empty()) {
        board.longest_pause_us.set(0);
        pause_before_ms = longest_pause_ms(rig);
        board.should_subscribe_late = true;
        rig.require([&] { return board.has_subscribed_late.load(); }, "the late subscription");
        pause_after_ms = longest_pause_ms(rig);
    }
    BridgeResult result = rig.finish(rate);
    if (board.has_lost_link) {
        throw std::runtime_error("the link did not stay on " + options.transport +
                                 " for the whole run");
    }
    result.pause_before_ms = pause_before_ms;
    result.pause_after_ms = pause_after_ms;
    return result;
}

} // namespace trunkline::perf
