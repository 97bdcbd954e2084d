// Input: what a neighbour sends on a lane. This gateway's run is 1, the neighbour's is 2, and 3
// lies behind it. Both want the topic "t", and have been sent some frames to acknowledge.

#include "dataplane/forward/lane.hh"

#include "tests/fuzz/harness.hh"
#include "tests/fuzz/worker.hh"
#include "tests/unit/protocols/memory_stream.hh"

namespace trunkline::fuzz {
namespace {

constexpr dataplane::TaskId lane_id = 1;

/// What lies under the lane's TLS.
struct IdleStream final : nic::Stream {
    std::size_t read(MutableBytes /*into*/) override { return 0; }
    std::size_t writable() const override { return 0; }
    void write(Bytes /*bytes*/) override {}
    void flush() override {}
    std::string_view end_reason() const override { return {}; }
    void start(nic::Waker& /*waker*/) override {}
    Packets packets() const override { return {}; }
    double follow_rate() override { return 1e9; }
    void close() override {}
    bool is_released() const override { return true; }
};

dataplane::ForwardingTable table_with_neighbours() {
    static const auto interests =
        std::make_shared<dataplane::InterestSet>(interest_in({}, {0, "t"}));
    static const auto traffic = std::make_shared<dataplane::PeerTraffic>();
    dataplane::ForwardingTable table{.self{"east_a"}, .hops = {{2, {{lane_id}}}}};
    for (const std::vector<wire::RunId>& path : {std::vector<wire::RunId>{2}, {2, 3}}) {
        table.destinations.push_back({.run = path.back(),
                                      .name{"west_b"},
                                      .reach = dataplane::Reach::routed,
                                      .path = path,
                                      .spares = {{path, {path.rbegin() + 1, path.rend()}}},
                                      .is_source_routed = true,
                                      .transit_hop = 2,
                                      .interests = interests,
                                      .traffic = traffic});
    }
    table.hedges = true;
    return table;
}

/// Whatever it was given to relay, a gateway sends only well-formed bundles.
void check_bundles(Bytes rest) {
    while (!rest.empty()) {
        const auto prefix = ByteReader(rest).read<wire::BundlePrefix>();
        require(prefix.is_consistent() &&
                prefix.header_bytes + prefix.payload_bytes <= rest.size());
        require(prefix.kind == wire::BundleKind::heartbeat || prefix.kind > wire::BundleKind::ack ||
                wire::BundleView::parse(rest.first(prefix.header_bytes)));
        rest = rest.subspan(prefix.header_bytes + prefix.payload_bytes);
    }
}

} // namespace

bool lane(std::string_view input) {
    Worker worker(table_with_neighbours());
    auto session = std::make_unique<gateway::MemoryStream>();
    gateway::MemoryStream& neighbour = *session;
    neighbour.room = 1024 * mib;
    dataplane::Lane link(worker.pipeline(), lane_id, std::make_unique<IdleStream>(),
                         std::move(session), std::make_unique<dataplane::Compressor>());
    worker.pipeline().adopt(link);

    dataplane::Publisher publisher(worker.pipeline().ingress(), lane_id + 1, link);
    publisher.enter(0);
    const wire::FrameFields own{.topic = "t"};
    for (int bundles = 0; bundles < 4; ++bundles) {
        own.write_head(publisher.append(0, own.head_bytes()).data(), 0);
        worker.settle();
    }
    publisher.close();
    worker.bodies.clear();

    for (const std::string_view piece : cut(input)) {
        neighbour.unread = bytes_of(piece);
        link.wake();
        worker.settle(std::chrono::milliseconds(4));
        if (!link.close_reason().empty()) {
            break;
        }
    }
    worker.settle(std::chrono::seconds(1));
    worker.retire(link);
    check_bundles(bytes_of(neighbour.written));
    return worker.counters().bundle_drops[dataplane::BundleDrop::malformed].get() == 0 &&
           !worker.bodies.empty();
}

} // namespace trunkline::fuzz
