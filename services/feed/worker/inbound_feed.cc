#include "services/feed/worker/inbound_feed.hh"

namespace trunkline::gateway::feed {

std::string_view name_of(InboundDrop drop) {
    static constexpr auto names =
        std::to_array<std::string_view>({"socket_overflow", "backlog_full", "looped", "draining"});
    static_assert(names.size() == CounterSet<InboundDrop>::size);
    return names[static_cast<std::size_t>(drop)];
}

InboundFeed::InboundFeed(const dataplane::Placement& placement,
                         std::unique_ptr<nic::DatagramReceiver> receiver, Options options)
    : ClientTask(placement), options_(std::move(options)), receiver_(std::move(receiver)),
      publisher_(make_publisher()), backlog_(options_.backlog_bytes) {}

void InboundFeed::start() {
    const std::string_view error = publisher_.enter(options_.tenant)
                                       ? receiver_->start(*this)
                                       : "too many tenants have published on its worker";
    if (!error.empty()) {
        close(error);
    }
}

void InboundFeed::on_datagram(const Endpoint& from, Bytes payload) {
    const auto is_sender = [&](const Endpoint& own) {
        return own.port == from.port && own == from; // The port alone rules out nearly all.
    };
    if (std::ranges::any_of(options_.own_sources, is_sender)) {
        counters_.drops[InboundDrop::looped].add();
    } else if (is_draining_) {
        counters_.drops[InboundDrop::draining].add();
    } else if (backlog_.push(payload)) {
        wake();
    } else {
        counters_.drops[InboundDrop::backlog_full].add();
    }
}

// The publisher takes a few batches in one poll and no more, which bounds the turn.
void InboundFeed::serve() {
    const wire::FrameFields fields{.topic = options_.topic,
                                   .key_hash = options_.key_hash,
                                   .telemetry = options_.tier == wire::Tier::telemetry};
    const std::size_t head_bytes = fields.head_bytes();
    for (; !backlog_.is_empty(); backlog_.pop()) {
        const Bytes payload = backlog_.front();
        const MutableBytes room =
            publisher_.append(fields.key_hash, head_bytes + payload.size(), options_.tier);
        if (room.empty()) {
            break;
        }
        store(fields.write_head(room.data(), payload.size()), payload);
        counters_.published.frames.add();
        counters_.published.bytes.add(payload.size());
    }
    counters_.backlog_bytes.set(backlog_.bytes());
}

void InboundFeed::tick() {
    counters_.drops[InboundDrop::socket_overflow].add(receiver_->take_overflows());
}

} // namespace trunkline::gateway::feed
