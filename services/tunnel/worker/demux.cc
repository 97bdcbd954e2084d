#include "services/tunnel/worker/demux.hh"

#include "base/overloaded.hh"
#include "services/tunnel/worker/connection.hh"

namespace trunkline::gateway::tunnel {
namespace {

using dataplane::Delivery;

constexpr std::size_t handed_bytes_per_poll_max = 512 * kib;

// The parts of the receiving pool that stalled sockets may fill: with the least windows, and with
// what windows grow by. More than half is left for what is on its way.
constexpr std::size_t pool_per_least_windows = 6;
constexpr std::size_t pool_per_budget = 4;

} // namespace

Demux::Demux(const dataplane::Placement& placement)
    : ClientTask(placement), tenant_id_(tls::tenant_number(flow_tenant)),
      topic_(topic_of(context().settings.run, worker())),
      subscriber_(make_subscriber({.tenant_id = tenant_id_})),
      budget_(std::min(context().memory.received.total_bytes(),
                       context().settings.tenant_memory_bytes) /
              pool_per_budget),
      connections_(context().memory.nodes()) {}

std::string Demux::topic_of(wire::RunId run, unsigned worker) {
    return "tunnels." + std::to_string(run) + "." + std::to_string(worker);
}

std::size_t Demux::connections_max() const {
    return context().settings.memory_bytes / 2 / pool_per_least_windows / window_bytes_min;
}

void Demux::add(Connection& connection) {
    connections_.emplace(connection.id(), &connection);
}

void Demux::remove(Connection& connection) {
    connections_.erase(connection.id());
}

// It fails while clients have all of `subscriptions_max`.
void Demux::tick() {
    if (!has_asked_) {
        has_asked_ = subscriber_.subscribe(1, {topic_}, wire::WhenBehind::wait).empty();
    }
}

void Demux::serve() {
    std::size_t total = 0;
    while (const std::optional<Delivery> delivery = subscriber_.next()) {
        std::visit(Overloaded{
                       [&](const Delivery::Frames& frames) {
                           hand_out(frames);
                           total += frames.bytes;
                       },
                       [this](const dataplane::Gap& gap) { on_gap(gap); },
                       [this](const Delivery::Confirmed&) { is_subscribed_.store(true); },
                       [](Delivery::Browsed) {},
                       [this](const Delivery::Refused&) { has_asked_ = false; },
                   },
                   delivery->item);
        if (total >= handed_bytes_per_poll_max) {
            yield();
            return;
        }
    }
}

// A frame that is left out here shows as a gap in its connection's numbers. Segments for one that
// has ended are usual: they crossed its last.
void Demux::hand_out(const Delivery::Frames& frames) {
    if (frames.slice.buffer->next) {
        return;
    }
    for (Bytes rest = frames.slice.bytes; !rest.empty();) {
        const wire::Frame frame(rest.data());
        rest = rest.subspan(frame.size());
        const std::optional<Segment> segment = Segment::parse(frame.body());
        const auto found =
            segment ? connections_.find(segment->header.connection) : connections_.end();
        if (found != connections_.end()) {
            found->second->on_segment(*segment, frames.slice.buffer);
        }
    }
}

// A lost origin may be an earlier run of the same name. Connections see that in the table instead.
void Demux::on_gap(const dataplane::Gap& gap) {
    if (gap.cause != wire::GapCause::origin_lost) {
        for (const auto& [id, connection] : connections_) {
            connection->on_gap(gap.origin);
        }
    }
}

} // namespace trunkline::gateway::tunnel
