#include "tests/sim/link.hh"

#include "tests/sim/gateway.hh"

namespace trunkline::sim {

Link::Link(Gateway& own, const ctrl::Neighbour& neighbour, Cable& cable,
           std::unique_ptr<Stream> control)
    : own_(own), neighbour_(neighbour), cable_(cable), control_(std::move(control)),
      keepalive_({own.config().link_timeout, neighbour.was_dialled, neighbour.is_metered}),
      lanes_(neighbour.base_lanes, neighbour.lanes_max, false, own.config().redial_max,
             own.network().random()()) {
    control_->on_packet = [this] { own_.wake(); };
}

void Link::send(const proto::LinkMessage& message) {
    if (!message.routed().has_tick()) {
        keepalive_.on_sent(own_.network().now());
    }
    write(message);
}

void Link::write(const proto::LinkMessage& message) {
    const std::string encoded = message.SerializeAsString();
    own_.message_bytes_sent += encoded.size();
    unsent_.append(text_of(object_bytes(static_cast<std::uint32_t>(encoded.size()))))
        .append(encoded);
}

void Link::want_lanes(unsigned count) {
    proto::LinkMessage message;
    message.mutable_lanes_wanted()->set_count(wanted_here_ = count);
    send(message);
}

void Link::receive() {
    std::array<std::byte, 4 * kib> chunk;
    while (const std::size_t count = control_->read(chunk)) {
        unparsed_.append(text_of(Bytes(chunk).first(count)));
    }
    std::string_view rest = unparsed_;
    while (rest.size() >= sizeof(std::uint32_t)) {
        const std::size_t size = load<std::uint32_t>(bytes_of(rest).data());
        if (rest.size() < sizeof(std::uint32_t) + size) {
            break;
        }
        proto::LinkMessage message;
        message.ParseFromArray(rest.data() + sizeof(std::uint32_t), static_cast<int>(size));
        rest.remove_prefix(sizeof(std::uint32_t) + size);
        on_message(message);
    }
    unparsed_.erase(0, unparsed_.size() - rest.size());
}

void Link::on_message(const proto::LinkMessage& message) {
    const Time now = own_.network().now();
    keepalive_.on_heard(now); // One stream stands in for both control connections.
    if (message.has_lanes_wanted()) {
        wanted_there_ = message.lanes_wanted().count();
    } else if (message.has_lane_closed()) {
        if (const auto found = running_.find(message.lane_closed().lane_serial());
            found != running_.end()) {
            found->second.lane->close(closed_by_peer);
        }
    } else if (message.has_ping()) {
        proto::LinkMessage answer;
        *answer.mutable_pong() = message.ping();
        write(answer);
    } else if (message.has_pong()) {
        keepalive_.on_pong(now, Time(Duration(message.pong().sent_ns())));
    } else {
        own_.on_message(neighbour_.run, message);
    }
}

void Link::serve() {
    if (is_closed_) {
        return;
    }
    receive();
    const Time now = own_.network().now();
    keepalive_.on_lanes(totals(), now);
    if (!control_->end_reason().empty() || keepalive_.is_dead(now)) {
        close();
        return;
    }
    if (keepalive_.take_ping(now)) {
        proto::LinkMessage message;
        message.mutable_ping()->set_sent_ns(now.time_since_epoch().count());
        write(message);
    }
    if (now >= next_dial_) {
        next_dial_ = now + 500ms;
        dial_lanes();
    }
}

void Link::dial_lanes() {
    const Time now = own_.network().now();
    for (const ctrl::LaneSet::Closure& closure : lanes_.plan_closures(now, 0s)) {
        running_.at(*lanes_.serial_of(closure.task)).lane->close(closure.reason);
    }
    const std::shared_ptr<Link> acceptor = far_end.lock();
    if (!neighbour_.was_dialled || !acceptor || acceptor->is_closed_ || cable_.is_dark) {
        return;
    }
    lanes_.want(std::max(wanted_here_, wanted_there_));
    for (const std::uint64_t serial : lanes_.plan_dials(now)) {
        if (acceptor->lanes_.accept(serial, lanes_.lanes().at(serial).index,
                                    ctrl::Transport::uring)) {
            Stream::Pair streams = Stream::connect(own_.network(), cable_, true);
            start_lane(serial, std::move(streams[0]));
            acceptor->start_lane(serial, std::move(streams[1]));
        } else {
            lanes_.on_ended(serial, now);
        }
    }
}

void Link::start_lane(std::uint64_t serial, std::unique_ptr<Stream> stream) {
    stream->on_packet = [this] { own_.wake(); };
    const unsigned worker = lanes_.lanes().at(serial).index % own_.config().workers;
    Stream* const driven = stream.get();
    auto lane = std::make_unique<dataplane::Lane>(
        own_.pipeline(worker), own_.new_task_id(), std::move(stream), nullptr,
        neighbour_.is_metered ? std::make_unique<dataplane::Compressor>() : nullptr);
    lanes_.on_started(serial, {lane->id(), worker}, own_.network().now());
    own_.pipeline(worker).context().now = own_.network().now();
    own_.pipeline(worker).adopt(*lane);
    running_.emplace(serial, Running{std::move(lane), driven});
    own_.wake();
}

void Link::tell_of_lanes() {
    if (!is_closed_) {
        own_.mesh().on_lanes(neighbour_.run, lanes_.table());
    }
}

void Link::on_lane_up(dataplane::TaskId task) {
    if (const auto serial = lanes_.serial_of(task)) {
        lanes_.on_up(*serial);
        tell_of_lanes();
    }
}

void Link::on_lane_retired(dataplane::TaskId task) {
    if (const auto serial = lanes_.serial_of(task)) {
        const Running running = std::move(running_.extract(*serial).mapped());
        retired_ += running.lane->totals();
        own_.lanes_lost += running.lane->close_reason().starts_with("silent") ? 1 : 0;
        lanes_.on_ended(*serial, own_.network().now());
        proto::LinkMessage message;
        message.mutable_lane_closed()->set_lane_serial(*serial);
        send(message);
        tell_of_lanes();
    }
}

void Link::close_lanes() {
    control_->close();
    for (const auto& [serial, running] : running_) {
        running.lane->close("its link closed");
    }
}

routing::LaneTotals Link::totals() const {
    routing::LaneTotals total = retired_;
    for (const auto& [serial, running] : running_) {
        total += running.lane->totals();
    }
    return total;
}

Time Link::drive() {
    if (const std::size_t count = std::min(unsent_.size(), control_->writable()); count > 0) {
        control_->write(bytes_of(unsent_).first(count));
        unsent_.erase(0, count);
    }
    Time deadline = control_->drive();
    for (const auto& [serial, running] : running_) {
        deadline = std::min(deadline, running.stream->drive());
    }
    return deadline;
}

} // namespace trunkline::sim
