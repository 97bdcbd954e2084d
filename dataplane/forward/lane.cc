#include "dataplane/forward/lane.hh"

#include "dataplane/runtime/pipeline.hh"
#include "tls/session.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t read_bytes_per_poll_max = 512 * kib;
constexpr std::size_t piece_bytes_min = 4 * kib;
constexpr std::size_t urgent_max = 4096;
constexpr std::size_t control_records_max = 256;
constexpr int heartbeats_per_timeout = 4;
/// How much may wait in the send queue, at the path's rate. The stream has less.
constexpr Seconds waiting_time{0.04};
constexpr Work zstd_work_per_byte = 5;

/// A hold lapses unless echoes renew it, so a lost release cannot stop a lane.
constexpr Duration hold_lease = std::chrono::seconds(1);
constexpr wire::BundlePrefix greeting{0, sizeof greeting, wire::BundleKind::heartbeat};
constexpr wire::BundlePrefix heartbeat{0, sizeof heartbeat, wire::BundleKind::heartbeat,
                                       wire::BundlePrefix::answer};

} // namespace

Lane::Lane(Pipeline& pipeline, TaskId id, std::unique_ptr<nic::Stream> stream,
           std::unique_ptr<ByteStream> session, std::unique_ptr<Compressor> compressor)
    : Task(pipeline, id), stream_(std::move(stream)), session_(std::move(session)),
      top_(session_ ? *session_ : *stream_), compressor_(std::move(compressor)),
      urgent_(context().memory.nodes()), send_queue_(context().memory.nodes()) {
    counters_.overdue_at.set(never.time_since_epoch().count());
}

void Lane::start() {
    pipeline().add_lane(*this);
    set_asked_at(context().now);
    unwritten_[0] = object_bytes(greeting);
    stream_->narrow();
    if (!session_) {
        stream_->deliver_to(reader_);
    }
    stream_->start(*this);
    footprint_.set(sizeof *this + (session_ ? tls::Session::memory_bytes : 0) +
                   (compressor_ ? compressor_->memory_bytes() : 0) + stream_->narrow_bytes());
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

void Lane::set_asked_at(Time time) {
    asked_at_ = time;
    const Duration allowed = context().settings.link_timeout * 5 / 8 + patience_;
    counters_.overdue_at.set((time == never ? never : time + allowed).time_since_epoch().count());
}

// Answers travel in the stream, behind the data. A stream that passes small packets and drops
// large ones therefore falls silent, as it should.
void Lane::tick() {
    const Context& worker = context();
    if (!footprint_.is_busy(worker.now)) {
        footprint_.try_to_narrow();
    }
    const bool is_writing = !unwritten_[0].empty() || !unwritten_[1].empty();
    if (std::exchange(has_written_, false) || is_writing) {
        waiting_bytes_max_ =
            static_cast<std::size_t>(stream_->follow_rate() * waiting_time.count());
    }
    if (is_writing && asked_at_ == never) {
        set_asked_at(worker.now);
    }
    if (asked_at_ < worker.now - worker.settings.link_timeout - patience_) {
        close(is_up_ ? "silent for link_timeout_ms" : "nothing came through");
    } else if (!is_writing && answer_owed_since_ <= worker.now - worker.settings.link_timeout /
                                                                     heartbeats_per_timeout) {
        unwritten_[0] = object_bytes(heartbeat);
        wake();
    } else if (is_writing || !send_queue_.empty()) {
        wake(); // A hold may have lapsed, or the stream may take more.
    }
}

void Lane::stop() {
    context().counters.bundle_drops[BundleDrop::lane_closed].add(send_queue_.size() +
                                                                 urgent_.size());
    send_queue_.clear();
    note_backlog();
    urgent_.clear();
    leaving_ = {};
    reader_.stop();
    pipeline().remove_lane(*this);
    footprint_.release();
    stream_->close();
}

std::size_t Lane::receive() {
    std::size_t total = 0;
    while (true) {
        total += reader_.take_byte_count();
        for (wire::Bundle bundle; (bundle = reader_.take()).header;) {
            on_bundle(std::move(bundle));
        }
        if (reader_.is_broken()) {
            close("the peer sent a malformed bundle");
            break;
        }
        if (total >= read_bytes_per_poll_max) {
            yield();
            break;
        }
        const std::size_t count = top_.read(reader_.room());
        if (count == 0) {
            if (!top_.end_reason().empty()) {
                close(top_.end_reason());
            }
            break;
        }
        reader_.fill(count);
    }
    if (total > 0) {
        counters_.bytes_received.add(total);
        set_asked_at(never);
        if (reader_.take_question()) {
            answer_owed_since_ = std::min(answer_owed_since_, context().now);
        }
        if (!std::exchange(is_up_, true)) {
            context().control.notify(notice::LaneUp{id()});
        }
    }
    return total;
}

/// False if it is dropped.
bool Lane::expand(wire::Bundle& bundle) {
    const Slice compressed = std::exchange(bundle.payload, {});
    const std::optional<std::size_t> size =
        compressor_ ? Compressor::expanded_size(compressed.bytes) : std::nullopt;
    BufferRef payload = size ? context().memory.received.allocate(*size) : nullptr;
    if (!payload || !compressor_->expand(compressed.bytes, payload->extend(*size))) {
        const BundleDrop reason = size && !payload ? BundleDrop::no_memory : BundleDrop::malformed;
        context().counters.bundle_drops[reason].add();
        return false;
    }
    context().scheduler.charge(static_cast<Work>(*size));
    auto prefix = load<wire::BundlePrefix>(bundle.header->data);
    prefix.payload_bytes = payload->size;
    prefix.flags &= ~wire::BundlePrefix::compressed;
    store(bundle.header->data, prefix);
    bundle.payload = Slice::whole(std::move(payload));
    return true;
}

void Lane::on_bundle(wire::Bundle bundle) {
    Context& worker = context();
    if ((load<wire::BundlePrefix>(bundle.header->data).flags & wire::BundlePrefix::compressed) !=
            0 &&
        !expand(bundle)) {
        return;
    }
    const auto prefix = load<wire::BundlePrefix>(bundle.header->data);
    const auto stamp =
        ByteReader(bundle.header->bytes().subspan(sizeof prefix)).read<std::uint64_t>();
    if (prefix.kind == wire::BundleKind::echo) {
        const bool holds = (prefix.flags & wire::BundlePrefix::hold) != 0;
        peer_hold_until_ = holds ? worker.now + hold_lease : std::min(peer_hold_until_, worker.now);
        send_echo(wire::BundleKind::echo_reply, 0, stamp);
    } else if (prefix.kind == wire::BundleKind::control_record) {
        if (bundle.payload.buffer && !worker.control.is_congested()) {
            worker.control.notify(notice::ControlRecord{id(), bundle.payload.buffer.detach()});
        } else {
            worker.counters.bundle_drops[BundleDrop::queue_full].add();
        }
    } else if (prefix.kind != wire::BundleKind::echo_reply) {
        counters_.payload_received.add(prefix.payload_bytes);
        counters_.flow_bundles.add();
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
        counters_.flow_bundles.add();
        queue_urgently(std::move(transmit.bundle));
    } else {
        auto place = send_queue_.end();
        while (transmit.is_telemetry && place != send_queue_.begin() &&
               std::prev(place)->passes_left > 0) {
            --(--place)->passes_left;
        }
        send_queue_.insert(place,
                           {from, std::move(transmit.bundle), context().now,
                            transmit.is_telemetry ? 0 : telemetry_per_bulk, transmit.is_telemetry});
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
            c.bundles_sent.get(),     c.waited_ns.get(),      c.backlog.get(),
            c.flow_bundles.get(),     c.bulk_sent.get()};
}

void Lane::take_queued(Time held_until) {
    Context& worker = context();
    Queued next = std::move(send_queue_.front());
    send_queue_.pop_front();
    leaving_ = std::move(next.bundle);
    worker.last_frames_at = worker.now;
    counters_.bundles_sent.add();
    counters_.flow_bundles.add();
    counters_.payload_sent.add(leaving_.payload.bytes.size());
    counters_.waited_ns.add((worker.now - std::max(next.queued_at, held_until)) /
                            std::chrono::nanoseconds(1));
    counters_.bulk_sent.add(next.is_telemetry ? 0 : leaving_.payload.bytes.size());
    leaving_from_ = next.from;
    if (!next.from) {
        assert(control_records_queued_ > 0);
        --control_records_queued_;
    }
}

// Behind a bundle that takes long, the next is chosen as late as possible, and so is fresher.
void Lane::make_room() {
    if (leaving_from_ && unwritten_[1].size() <= waiting_bytes_max_) {
        context().mailbox.post(*std::exchange(leaving_from_, std::nullopt),
                               message::Transmitted{id(), waiting_bytes_max_});
    }
}

void Lane::compress_leaving() {
    context().scheduler.charge(zstd_work_per_byte *
                               static_cast<Work>(leaving_.payload.bytes.size()));
    if (const Bytes compressed = compressor_->compress(leaving_.payload.bytes);
        !compressed.empty()) {
        auto prefix = load<wire::BundlePrefix>(leaving_.header->data);
        prefix.payload_bytes = static_cast<std::uint32_t>(compressed.size());
        prefix.flags |= wire::BundlePrefix::compressed;
        store(leaving_.header->data, prefix);
        leaving_.payload = {nullptr, compressed};
    }
}

bool Lane::take_next() {
    const Time now = context().now;
    const Time held_until = std::max(own_hold_until_, peer_hold_until_);
    if (!urgent_.empty()) {
        leaving_ = std::move(urgent_.front());
        urgent_.pop_front();
    } else if (!send_queue_.empty() && now >= held_until) {
        take_queued(held_until);
    } else {
        leaving_ = {};
        return false;
    }
    if (asked_at_ == never && load<wire::BundlePrefix>(leaving_.header->data).wants_answer()) {
        set_asked_at(now);
    }
    if (compressor_) {
        compress_leaving();
    }
    unwritten_ = {leaving_.header->bytes(), leaving_.payload.bytes};
    make_room();
    return true;
}

// A stream keeps what it is lent for a round trip. That must not tie up a buffer that is mostly
// empty, or memory that is short.
bool Lane::is_worth_lending(const Slice& payload) const {
    const Memory& memory = context().memory;
    return payload.buffer && 4 * payload.bytes.size() >= payload.buffer->capacity &&
           !memory.published.is_fuller_than(50) && !memory.received.is_fuller_than(50);
}

std::size_t Lane::transmit() {
    std::size_t total = 0;
    while (!unwritten_[0].empty() || !unwritten_[1].empty() || take_next()) {
        const bool is_payload = unwritten_[0].empty();
        Bytes& part = unwritten_[is_payload ? 1 : 0];
        // A scrap of room would only make a short record, or a piece too small to lend.
        const std::size_t count = std::min(part.size(), top_.writable());
        if (count == 0 || (count < part.size() && count < piece_bytes_min && total > 0)) {
            break;
        }
        if (is_payload && !session_ && is_worth_lending(leaving_.payload)) {
            stream_->lend(part.first(count), leaving_.payload.buffer);
        } else {
            top_.write(part.first(count));
        }
        part = part.subspan(count);
        total += count;
        make_room();
    }
    if (total > 0) {
        top_.flush();
        counters_.bytes_sent.add(total);
        has_written_ = true;
        answer_owed_since_ = never;
    }
    return total;
}

} // namespace trunkline::dataplane
