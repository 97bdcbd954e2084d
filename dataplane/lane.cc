#include "dataplane/lane.hh"

#include "dataplane/pipeline.hh"

namespace trunkline::dataplane {
namespace {

constexpr std::size_t read_bytes_per_poll_max = 512 * kib;
constexpr std::size_t urgent_max = 4096;
constexpr int heartbeats_per_timeout = 6;
constexpr wire::BundlePrefix heartbeat{.header_bytes = sizeof(wire::BundlePrefix),
                                       .kind = wire::BundleKind::heartbeat};

} // namespace

Lane::Lane(Pipeline& pipeline, TaskId id, std::unique_ptr<nic::Stream> stream,
           std::unique_ptr<tls::Session> session)
    : Task(pipeline, id), stream_(std::move(stream)), session_(std::move(session)),
      unfilled_(std::as_writable_bytes(std::span(&prefix_, 1))), urgent_(context().memory.nodes()),
      ring_(context().memory.nodes()) {}

void Lane::start() {
    pipeline().add_lane(*this);
    last_heard_ = context().now;
    unwritten_[0] = object_bytes(heartbeat);
    stream_->start(*this);
}

void Lane::serve() {
    receive();
    transmit();
    const std::uint64_t key_updates = session_->key_updates();
    context().counters.key_updates.add(key_updates - std::exchange(key_updates_, key_updates));
}

// Heartbeats travel in the stream, behind the data. A stream that passes small packets and drops
// large ones therefore falls silent, as it should.
void Lane::tick() {
    const Context& worker = context();
    if (worker.now - last_heard_ > worker.settings.link_timeout) {
        close(is_up_ ? "silent for link_timeout_ms" : "nothing came through");
    } else if (unwritten_[0].empty() && unwritten_[1].empty() &&
               worker.now - last_written_ >=
                   worker.settings.link_timeout / heartbeats_per_timeout) {
        unwritten_[0] = object_bytes(heartbeat);
        wake();
    }
}

void Lane::stop() {
    WorkerCounters& counters = context().counters;
    counters.bundle_drops[BundleDrop::lane_closed].add(ring_.size() + urgent_.size());
    counters.ring_depth.set(counters.ring_depth.get() - ring_.size());
    ring_.clear();
    urgent_.clear();
    leaving_ = arriving_ = {};
    pipeline().remove_lane(*this);
    stream_->close();
}

void Lane::receive() {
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
        if (!std::exchange(is_up_, true)) {
            context().control.notify(notice::LaneUp{id()});
        }
    }
}

// A lane is always read. With no memory for a bundle it reads past it, and the flow recovers.
bool Lane::begin_bundle() {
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
        pipeline().on_arrival(std::exchange(arriving_, {}));
    }
    unfilled_ = std::as_writable_bytes(std::span(&prefix_, 1));
    reading_ = Part::prefix;
}

void Lane::on_transmit(unsigned from, message::Transmit&& transmit) {
    if (!transmit.is_urgent) {
        ring_.push_back({from, std::move(transmit.bundle)});
        context().counters.ring_depth.add();
    } else if (urgent_.size() < urgent_max) {
        urgent_.push_back(std::move(transmit.bundle));
    } else {
        context().counters.bundle_drops[BundleDrop::queue_full].add();
    }
    wake();
}

bool Lane::take_next() {
    if (!urgent_.empty()) {
        leaving_ = std::move(urgent_.front());
        urgent_.pop_front();
    } else if (!ring_.empty()) {
        Context& worker = context();
        const unsigned from = ring_.front().from;
        leaving_ = std::move(ring_.front().bundle);
        ring_.pop_front();
        worker.counters.ring_depth.set(worker.counters.ring_depth.get() - 1);
        worker.mail.post(from, message::Transmitted{id()});
    } else {
        leaving_ = {};
        return false;
    }
    unwritten_ = {leaving_.header->bytes(), leaving_.payload.bytes};
    return true;
}

void Lane::transmit() {
    std::size_t total = 0;
    while (!unwritten_[0].empty() || !unwritten_[1].empty() || take_next()) {
        Bytes& part = unwritten_[unwritten_[0].empty() ? 1 : 0];
        const std::size_t count = std::min(part.size(), session_->writable());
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
}

} // namespace trunkline::dataplane
