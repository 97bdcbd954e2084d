#include "dataplane/forward/lane.hh"

#include "dataplane/runtime/pipeline.hh"
#include "tls/session.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t read_bytes_per_poll_max = 512 * kib;
constexpr std::size_t urgent_max = 4096;
constexpr std::size_t control_records_max = 256;
constexpr int heartbeats_per_timeout = 4;

/// A hold lapses unless echoes renew it, so a lost release cannot stop a lane.
constexpr Duration hold_lease = std::chrono::seconds(1);
constexpr wire::BundlePrefix heartbeat{.header_bytes = sizeof(wire::BundlePrefix),
                                       .kind = wire::BundleKind::heartbeat};

} // namespace

Lane::Lane(Pipeline& pipeline, TaskId id, std::unique_ptr<nic::Stream> stream,
           std::unique_ptr<ByteStream> session)
    : Task(pipeline, id), stream_(std::move(stream)), session_(std::move(session)),
      unfilled_(std::as_writable_bytes(std::span(&prefix_, 1))), urgent_(context().memory.nodes()),
      send_queue_(context().memory.nodes()) {
    counters_.overdue_at.set(never.time_since_epoch().count());
}

void Lane::start() {
    pipeline().add_lane(*this);
    last_heard_ = context().now;
    unwritten_[0] = object_bytes(heartbeat);
    stream_->narrow();
    stream_->start(*this);
    footprint_.set(sizeof *this + tls::Session::memory_bytes + stream_->narrow_bytes());
}

void Lane::serve() {
    const std::size_t received = receive();
    const std::size_t moved = received + transmit();
    note_backlog();
    context().scheduler.charge(static_cast<Work>(moved / 4));
    footprint_.note_moved(moved, context().now);
    if (footprint_.is_busy(context().now)) {
        footprint_.try_to_widen();
    }
}

// Heartbeats travel in the stream, behind the data. A stream that passes small packets and drops
// large ones therefore falls silent, as it should.
void Lane::tick() {
    const Context& worker = context();
    if (!footprint_.is_busy(worker.now)) {
        footprint_.try_to_narrow();
    }
    if (worker.now - last_heard_ > worker.settings.link_timeout + patience_) {
        close(is_up_ ? "silent for link_timeout_ms" : "nothing came through");
    } else if (unwritten_[0].empty() && unwritten_[1].empty() &&
               worker.now - last_written_ >=
                   worker.settings.link_timeout / heartbeats_per_timeout) {
        unwritten_[0] = object_bytes(heartbeat);
        wake();
    } else if (!send_queue_.empty()) {
        wake(); // A hold may have lapsed.
    }
}

void Lane::stop() {
    context().counters.bundle_drops[BundleDrop::lane_closed].add(send_queue_.size() +
                                                                 urgent_.size());
    send_queue_.clear();
    note_backlog();
    urgent_.clear();
    leaving_ = arriving_ = {};
    pipeline().remove_lane(*this);
    footprint_.release();
    stream_->close();
}

std::size_t Lane::receive() {
    std::array<std::byte, 16 * kib> discarded;
    std::size_t total = 0;
    while (true) {
        const MutableBytes into =
            reading_ == Part::skipped
                ? MutableBytes(discarded).first(std::min(skip_bytes_, discarded.size()))
                : unfilled_;
        const std::size_t count = session_->read(into);
        total += count;
        if (count == 0) {
            if (!session_->end_reason().empty()) {
                close(session_->end_reason());
            }
            break;
        }
        if (reading_ == Part::skipped) {
            skip_bytes_ -= count;
        } else {
            unfilled_ = unfilled_.subspan(count);
        }
        if (reading_ == Part::prefix && unfilled_.empty() && !begin_bundle()) {
            break;
        }
        while (unfilled_.empty() && skip_bytes_ == 0) {
            end_part();
        }
        if (total >= read_bytes_per_poll_max) {
            yield();
            break;
        }
    }
    if (total > 0) {
        counters_.bytes_received.add(total);
        last_heard_ = context().now;
        const Duration allowed = context().settings.link_timeout * 5 / 8 + patience_;
        counters_.overdue_at.set((last_heard_ + allowed).time_since_epoch().count());
        if (!std::exchange(is_up_, true)) {
            context().control.notify(notice::LaneUp{id()});
        }
    }
    return total;
}

// A lane is always read. With no memory for a bundle it reads past it, and the flow recovers.
bool Lane::begin_bundle() {
    assert(!arriving_.header && skip_bytes_ == 0); // The last one is over.
    Context& worker = context();
    if (!prefix_.is_consistent()) {
        worker.counters.bundle_drops[BundleDrop::malformed].add();
        close("the peer sent a malformed bundle");
        return false;
    }
    if (prefix_.kind != wire::BundleKind::heartbeat) {
        arriving_.header = worker.memory.headers.allocate(prefix_.header_bytes);
        if (prefix_.payload_bytes > 0) {
            arriving_.payload.buffer = worker.memory.received.allocate(prefix_.payload_bytes);
        }
        if (arriving_.header && (prefix_.payload_bytes == 0 || arriving_.payload.buffer)) {
            const MutableBytes header = arriving_.header->extend(prefix_.header_bytes);
            store(header.data(), prefix_);
            unfilled_ = header.subspan(sizeof prefix_);
            reading_ = Part::header;
            return true;
        }
        arriving_ = {};
        worker.counters.bundle_drops[BundleDrop::no_memory].add();
    }
    skip_bytes_ = prefix_.header_bytes - sizeof prefix_ + prefix_.payload_bytes;
    reading_ = Part::skipped;
    return true;
}

void Lane::end_part() {
    if (reading_ == Part::header && arriving_.payload.buffer) {
        unfilled_ = arriving_.payload.buffer->extend(prefix_.payload_bytes);
        arriving_.payload.bytes = unfilled_;
        reading_ = Part::payload;
        return;
    }
    if (reading_ != Part::skipped) {
        on_bundle(std::exchange(arriving_, {}));
    }
    unfilled_ = std::as_writable_bytes(std::span(&prefix_, 1));
    reading_ = Part::prefix;
}

void Lane::on_bundle(wire::Bundle bundle) {
    Context& worker = context();
    const auto stamp =
        ByteReader(bundle.header->bytes().subspan(sizeof prefix_)).read<std::uint64_t>();
    if (prefix_.kind == wire::BundleKind::echo) {
        const bool holds = (prefix_.flags & wire::BundlePrefix::hold) != 0;
        peer_hold_until_ = holds ? worker.now + hold_lease : std::min(peer_hold_until_, worker.now);
        send_echo(wire::BundleKind::echo_reply, 0, stamp);
    } else if (prefix_.kind == wire::BundleKind::control_record) {
        if (bundle.payload.buffer && !worker.control.is_congested()) {
            worker.control.notify(notice::ControlRecord{id(), bundle.payload.buffer.detach()});
        } else {
            worker.counters.bundle_drops[BundleDrop::queue_full].add();
        }
    } else if (prefix_.kind != wire::BundleKind::echo_reply) {
        counters_.payload_received.add(prefix_.payload_bytes);
        worker.last_frames_at = worker.now;
        pipeline().on_arrival(std::move(bundle));
    } else if (const Time sent_at{Duration(stamp)};
               sent_at >= Time{} && sent_at <= worker.now && !worker.control.is_congested()) {
        worker.control.notify(notice::Echoed{id(), sent_at, worker.now});
    }
}

void Lane::echo(EchoRequest request) {
    const Time now = context().now;
    own_hold_until_ = request.holds_data ? now + hold_lease : std::min(own_hold_until_, now);
    patience_ = request.patience;
    const nic::Stream::Packets packets = stream_->packets();
    counters_.packets_sent.set(std::max(packets.sent, counters_.packets_sent.get()));
    counters_.packets_lost.set(std::max(packets.lost, counters_.packets_lost.get()));
    send_echo(wire::BundleKind::echo, request.holds_data ? wire::BundlePrefix::hold : 0,
              now.time_since_epoch().count());
    wake();
}

void Lane::send_echo(wire::BundleKind kind, std::uint8_t flags, std::uint64_t stamp) {
    struct Echo {
        wire::BundlePrefix prefix;
        std::uint64_t stamp;
    };
    queue_urgently({context().memory.headers.copy_of(
        object_bytes(Echo{{0, sizeof(Echo), kind, flags}, stamp}))});
}

void Lane::queue_urgently(wire::Bundle bundle) {
    if (bundle.header && urgent_.size() < urgent_max) {
        urgent_.push_back(std::move(bundle));
    } else {
        context().counters.bundle_drops[BundleDrop::queue_full].add();
    }
}

void Lane::on_transmit(unsigned from, message::Transmit&& transmit) {
    if (transmit.is_urgent) {
        queue_urgently(std::move(transmit.bundle));
    } else {
        auto place = send_queue_.end();
        while (transmit.is_telemetry && place != send_queue_.begin() &&
               std::prev(place)->passes_left > 0) {
            --(--place)->passes_left;
        }
        send_queue_.insert(place, {from, std::move(transmit.bundle), context().now,
                                   transmit.is_telemetry ? 0 : telemetry_per_bulk});
    }
    wake();
}

void Lane::send_control_record(BufferRef control_record) {
    Context& worker = context();
    const wire::BundlePrefix prefix{control_record ? control_record->size : 0, sizeof prefix,
                                    wire::BundleKind::control_record};
    BufferRef header = worker.memory.headers.copy_of(object_bytes(prefix));
    if (!is_open() || !control_record || !header ||
        control_records_queued_ == control_records_max) {
        worker.counters.bundle_drops[BundleDrop::queue_full].add();
        return;
    }
    ++control_records_queued_;
    send_queue_.push_back(
        {std::nullopt, {std::move(header), Slice::whole(std::move(control_record))}, worker.now});
    wake();
}

void Lane::note_backlog() {
    context().counters.ring_depth.add(send_queue_.size() - counters_.backlog.get());
    counters_.backlog.set(send_queue_.size());
}

routing::LaneTotals Lane::totals() const {
    const Counters& c = counters_;
    return {c.bytes_sent.get(),       c.bytes_received.get(), c.payload_sent.get(),
            c.payload_received.get(), c.packets_sent.get(),   c.packets_lost.get(),
            c.bundles_sent.get(),     c.waited_ns.get(),      c.backlog.get()};
}

bool Lane::take_next() {
    Context& worker = context();
    const Time held_until = std::max(own_hold_until_, peer_hold_until_);
    if (!urgent_.empty()) {
        leaving_ = std::move(urgent_.front());
        urgent_.pop_front();
    } else if (!send_queue_.empty() && worker.now >= held_until) {
        Queued next = std::move(send_queue_.front());
        send_queue_.pop_front();
        leaving_ = std::move(next.bundle);
        worker.last_frames_at = worker.now;
        counters_.bundles_sent.add();
        counters_.payload_sent.add(leaving_.payload.bytes.size());
        counters_.waited_ns.add((worker.now - std::max(next.queued_at, held_until)) /
                                std::chrono::nanoseconds(1));
        if (next.from) {
            worker.mailbox.post(*next.from, message::Transmitted{id()});
        } else {
            assert(control_records_queued_ > 0);
            --control_records_queued_;
        }
    } else {
        leaving_ = {};
        return false;
    }
    unwritten_ = {leaving_.header->bytes(), leaving_.payload.bytes};
    return true;
}

// A turn ends on a whole record. One that took the last of the room would be short, and be copied
// once more before it is encrypted.
std::size_t Lane::room_after(std::size_t written) const {
    constexpr std::size_t record = tls::Session::record_bytes;
    const std::size_t end = written + session_->writable();
    return (end < record ? end : std::max(end / record * record, written)) - written;
}

std::size_t Lane::transmit() {
    std::size_t total = 0;
    while (!unwritten_[0].empty() || !unwritten_[1].empty() || take_next()) {
        Bytes& part = unwritten_[unwritten_[0].empty() ? 1 : 0];
        const std::size_t count = std::min(part.size(), room_after(total));
        if (count == 0) {
            break;
        }
        session_->write(part.first(count));
        part = part.subspan(count);
        total += count;
    }
    if (total > 0) {
        session_->flush();
        counters_.bytes_sent.add(total);
        last_written_ = context().now;
    }
    return total;
}

} // namespace trunkline::dataplane
