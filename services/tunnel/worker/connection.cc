#include "services/tunnel/worker/connection.hh"

#include "base/os/tcp_state.hh"

namespace trunkline::gateway::tunnel {
namespace {

constexpr std::size_t parts_per_write_max = 64;
constexpr Duration delivery_check_interval = std::chrono::milliseconds(500);

} // namespace

Connection::Connection(const dataplane::Placement& placement, Descriptor socket, Demux& demux,
                       const Terms& terms)
    : ClientTask(placement), demux_(demux), peer_(terms.peer),
      topic_(Demux::topic_of(peer_.run, peer_.worker)),
      fields_{.topic = topic_, .key_hash = terms.key_hash}, tally_(terms.tally),
      round_trip_(terms.round_trip), client_timeout_(terms.client_timeout),
      socket_(placement.uring, std::move(socket)), publisher_(make_publisher()),
      circuit_(terms.end, terms.limits, demux.budget(), Clock::now()),
      backlog_(context().memory.nodes()) {}

void Connection::start() {
    demux_.add(*this);
    socket_.start(*this);
    if (publisher_.enter(demux_.tenant_id())) {
        tick();
    } else {
        close("too many tenants have published");
    }
}

// A frame that left before the other demux's subscription was known here would be dropped.
Path Connection::find_path() const {
    if (peer_.run == context().settings.run) {
        return Path::routed;
    }
    const dataplane::Destination* peer = context().table->find(peer_.run);
    if (peer == nullptr ||
        (!circuit_.may_speak() && peer->interests->find(demux_.tenant_id(), topic_) == nullptr)) {
        return Path::absent;
    }
    return peer->reach == dataplane::Reach::routed ? Path::routed : Path::cut;
}

void Connection::follow_delivery() {
    const Time now = context().now;
    if (!is_delivering_ || circuit_.ending() || now < next_delivery_check_) {
        return;
    }
    next_delivery_check_ = now + delivery_check_interval;
    const TcpState state = tcp_state_of(socket_.fd()).value_or(TcpState{});
    is_delivering_ = state.has_backlog || !backlog_.empty();
    circuit_.on_delivery(state.acknowledged_bytes, is_delivering_, now);
    if (state.has_vanished(client_timeout_)) {
        circuit_.reset(Ending::socket_reset);
    }
}

void Connection::tick() {
    follow_delivery();
    circuit_.on_tick(find_path(), round_trip_->load(std::memory_order_relaxed), context().now);
    if (circuit_.has_news() || circuit_.ending()) {
        wake();
    }
}

void Connection::on_command(const std::any& command) {
    if (is_open()) {
        circuit_.reset(std::any_cast<Ending>(command));
        wake();
    }
}

void Connection::on_gap(const dataplane::NodeName& origin) {
    if (const auto* peer = context().table->find(peer_.run);
        peer != nullptr && peer->name == origin) {
        circuit_.on_gap();
        wake();
    }
}

void Connection::on_segment(const Segment& segment, const BufferRef& buffer) {
    wake();
    Bytes data = segment.data;
    if (!circuit_.on_segment(segment.header) || data.empty()) {
        return;
    }
    if (backlog_.empty()) {
        const iovec whole{const_cast<std::byte*>(data.data()), data.size()};
        data = data.subspan(write({&whole, 1}));
    }
    if (!data.empty()) {
        backlog_.push({buffer, data}, context().accounts[demux_.tenant_id()].received);
    }
}

std::size_t Connection::write(std::span<const iovec> parts) {
    const std::size_t count = socket_.write(parts);
    is_delivering_ = true;
    circuit_.on_written(count);
    tally_->received.add(count);
    return count;
}

void Connection::write_backlog() {
    if (!backlog_.empty()) {
        std::array<iovec, parts_per_write_max> parts;
        if (const std::size_t count = write(backlog_.front(parts))) {
            backlog_.pop(count);
            yield();
        }
    }
    if (circuit_.take_shutdown()) {
        socket_.shut_down_writing();
        is_delivering_ = true;
    }
}

/// Returns how much to send now. What a socket got before it failed still goes, as far as the
/// credit reaches: it is often the reason.
std::size_t Connection::check_socket() {
    const std::size_t unread = circuit_.is_reading() ? socket_.unread() : 0;
    const std::size_t count = std::min(unread, circuit_.sendable());
    if (count == 0 && socket_.has_failed()) {
        circuit_.reset(Ending::socket_reset);
    } else if (circuit_.is_reading() && socket_.is_at_end()) {
        circuit_.on_socket_end();
    }
    return count;
}

// The socket is read straight into the shard's open batch. One segment is a turn.
void Connection::publish(std::size_t data_bytes) {
    const std::size_t body_bytes = sizeof(SegmentHeader) + data_bytes;
    const MutableBytes room =
        publisher_.append(fields_.key_hash, fields_.head_bytes() + body_bytes);
    if (room.empty()) {
        return;
    }
    const MutableBytes data = room.last(data_bytes);
    const std::size_t count = data.empty() ? 0 : socket_.read(data);
    std::ranges::fill(data.subspan(count), std::byte{}); // A read stops at an urgent byte.
    SegmentHeader header = circuit_.take_segment(count);
    header.connection = peer_.connection;
    store(fields_.write_head(room.data(), body_bytes), header);
    tally_->sent.add(count);
    if (!data.empty()) {
        yield();
    }
}

void Connection::serve() {
    if (!circuit_.ending()) {
        write_backlog();
        socket_.probe_after_hang_up(circuit_.is_peer_settled());
    }
    const std::size_t data_bytes = circuit_.may_speak() ? check_socket() : 0;
    if (data_bytes > 0 || circuit_.has_news()) {
        publish(data_bytes);
    }
    set_heavy(data_bytes >= 16 * kib);
    context().scheduler.charge(static_cast<dataplane::Work>(data_bytes / 4));
    if (const std::optional<Ending> ending = circuit_.ending()) {
        backlog_.clear();
        // On some systems a reset discards what a slow reader has received, and yet to read.
        socket_.close(ending == Ending::completed ||
                      (ending == Ending::peer_reset && circuit_.has_delivered_all()));
        if (circuit_.is_over()) {
            close(name_of(*ending));
        }
    }
}

void Connection::stop() {
    demux_.remove(*this);
    circuit_.reset(Ending::limit);
    publisher_.close();
    backlog_.clear();
    socket_.close(false);
}

} // namespace trunkline::gateway::tunnel
