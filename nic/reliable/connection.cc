#include "nic/reliable/connection.hh"

#include <stdexcept>
#include <string>
#include <utility>

namespace trunkline::nic::reliable {
namespace {

constexpr std::size_t udp_payload_bytes_max = 65507;

void require_within(const std::string& what, std::size_t bytes, std::size_t min, std::size_t max) {
    if (bytes < min || bytes > max) {
        throw std::invalid_argument("a lane's " + what + " must be from " + std::to_string(min) +
                                    " to " + std::to_string(max) + " bytes, not " +
                                    std::to_string(bytes));
    }
}

/// For the first member, so that the others are built from sound settings.
std::uint64_t id_if_valid(const Settings& settings) {
    require_within("largest UDP payload", settings.datagram_bytes_max, datagram_bytes_base,
                   udp_payload_bytes_max);
    require_within("window", settings.window_bytes_max, window_bytes_min, window_bytes_limit);
    return settings.local_id;
}

} // namespace

Connection::Connection(const Settings& settings, Counters& counters)
    : local_id_(id_if_valid(settings)), scratch_(settings.datagram_bytes_max), counters_(counters),
      sender_(settings.datagram_bytes_max, settings.window_bytes_max, settings.seed, counters),
      received_(settings.window_bytes_max), window_(settings.window_bytes_max),
      path_(settings.remote, settings.seed),
      sealer_(settings.keying.sending, settings.keying.packets_per_key, settings.remote_id),
      opener_(settings.keying.receiving) {}

void Connection::start(Time now) {
    window_.start(now);
    sender_.ping();
}

void Connection::close() {
    end_with_reset("closed");
    sender_.buffer().return_loans();
}

void Connection::end_with_reset(std::string_view reason) {
    if (!has_ended()) {
        end_reason_ = reason;
        is_reset_due_ = true;
    }
}

std::size_t Connection::writable() const {
    return has_ended() ? SendBuffer::unsent_bytes_max : sender_.buffer().writable();
}

bool Connection::takes(Bytes bytes) {
    if (bytes.size() > writable()) [[unlikely]] {
        end_with_reset("a write did not fit the send buffer");
    }
    return !has_ended();
}

void Connection::write(Bytes bytes) {
    if (takes(bytes)) {
        sender_.buffer().write(bytes);
    }
}

void Connection::lend(Bytes bytes, const BufferRef& owner) {
    if (takes(bytes)) {
        sender_.buffer().lend(bytes, owner);
    }
}

void Connection::handle_timeout(Time now) {
    if (!has_ended()) {
        sender_.handle_timeout(now);
    }
}

Time Connection::next_deadline() const {
    return has_ended() ? never : std::min(sender_.deadline(), path_.challenge_at());
}

void Connection::handle_datagram(Time now, const Endpoint& from, Bytes datagram) {
    if (const std::optional<Drop> drop = receive(now, from, datagram)) {
        counters_.drops[*drop].add();
        if (opener_.is_worn_out()) {
            end_with_reset("too many forged packets have arrived");
        }
    } else {
        counters_.packets_received.add();
    }
}

/// Every check comes before any change to the stream, so a packet is taken whole or not at all.
std::optional<Drop> Connection::receive(Time now, const Endpoint& from, Bytes datagram) {
    SealedPacket packet;
    if (const auto flaw = packet.parse(datagram)) {
        return flaw;
    }
    if (packet.header.lane_id != local_id_) {
        return Drop::wrong_lane;
    }
    if (has_ended()) {
        return Drop::after_end;
    }
    if (datagram.size() > scratch_.size()) {
        return Drop::too_large;
    }
    return packet.header.type() == PacketType::data ? receive_data(now, from, packet)
                                                    : receive_frames(now, from, packet);
}

std::optional<Drop> Connection::receive_data(Time now, const Endpoint& from,
                                             const SealedPacket& packet) {
    const std::uint64_t offset = packet.header.offset;
    const std::size_t size = packet.body.size();
    // A forgery spoils only room that the real packet will fill.
    const MutableBytes room =
        sink_ != nullptr && received_.is_waiting_at(offset) ? sink_->room() : MutableBytes{};
    const bool is_direct = size <= room.size();
    if (const auto refusal = opener_.open(packet, is_direct ? room.data() : scratch_.data())) {
        return refusal;
    }
    if (offset + size > window_.limit()) {
        return Drop::beyond_window;
    }
    follow_peer(now, from, packet.header);
    arrivals_.add(now, packet.header.number());
    has_new_data_ = true;
    if (is_direct) {
        received_.pass(size);
        sink_->fill(size);
    } else {
        received_.insert(offset, Bytes(scratch_).first(size));
        fill_sink();
    }
    return std::nullopt;
}

void Connection::fill_sink() {
    while (sink_ != nullptr && received_.has_readable()) {
        const MutableBytes room = sink_->room();
        if (room.empty()) {
            break;
        }
        sink_->fill(received_.read(room));
    }
}

std::optional<Drop> Connection::receive_frames(Time now, const Endpoint& from,
                                               const SealedPacket& packet) {
    if (const auto refusal = opener_.open(packet, scratch_.data())) {
        return refusal;
    }
    Frames frames;
    if (const auto flaw = frames.parse(Bytes(scratch_).first(packet.body.size()))) {
        return flaw;
    }
    if (frames.ack && !sender_.is_plausible(*frames.ack)) {
        return Drop::unsent_acknowledged;
    }
    if (frames.challenge) {
        response_due_ = {from, *frames.challenge};
    }
    if (frames.response) {
        handle_response(*frames.response);
    }
    follow_peer(now, from, packet.header);
    if (packet.header.type() == PacketType::ping) {
        arrivals_.add(now, packet.header.number());
    } else if (packet.header.type() == PacketType::reset) {
        end_reason_ = closed_by_peer;
    }
    if (frames.ack) {
        sealer_.handle_confirmed(frames.ack->fields.key_epoch);
        sender_.handle_ack(now, *frames.ack);
    }
    return std::nullopt;
}

// A straggler from the address that the peer has left is no reason to go back.
inline void Connection::follow_peer(Time now, const Endpoint& from, const PacketHeader& header) {
    if (from != path_.peer() && opener_.is_newest(header)) [[unlikely]] {
        path_.handle_new_address(now, from, sender_.rtt());
    }
}

void Connection::handle_response(std::uint64_t token) {
    const std::optional<Endpoint> former = path_.peer();
    if (path_.handle_response(token) && former) {
        counters_.rebindings.add();
        // A new port alone is a NAT's doing, on the same path (RFC 9000, section 9.4).
        if (former->ip != path_.peer()->ip) {
            sender_.handle_new_path();
        }
        sender_.ping(); // Its acknowledgement shows what went to the dead address.
    }
}

std::optional<Transmit> Connection::poll_transmit(Time now, MutableBytes out) {
    if (out.size() < scratch_.size()) {
        return std::nullopt;
    }
    if (sealer_.is_worn_out()) [[unlikely]] {
        end_with_reset("the other end never confirmed our key");
    }
    if (has_ended()) {
        return write_reset(out.data());
    }
    if (response_due_) {
        return write_token(FrameType::response, *std::exchange(response_due_, {}), out.data());
    }
    if (now >= path_.challenge_at()) {
        return write_token(FrameType::challenge, path_.take_challenge(now, sender_.rtt()),
                           out.data());
    }
    return path_.peer() ? write_to_peer(now, out.data()) : std::nullopt;
}

// Built in place: a copy would stall on the stores just made, for 10 ns a packet.
std::optional<Transmit> Connection::finish(std::size_t bytes, const Endpoint& to) {
    counters_.packets_sent.add();
    return std::make_optional<Transmit>(bytes, to);
}

std::optional<Transmit> Connection::write_reset(std::byte* out) {
    if (!std::exchange(is_reset_due_, false) || !path_.peer()) {
        return std::nullopt;
    }
    return finish(sealer_.seal_reset(out), *path_.peer());
}

std::optional<Transmit> Connection::write_token(FrameType type, PathValidator::Token token,
                                                std::byte* out) {
    FrameWriter writer(scratch_);
    writer.add_token(type, token.value);
    return finish(sealer_.seal_signal(writer.bytes(), out), token.address);
}

std::optional<Transmit> Connection::write_to_peer(Time now, std::byte* out) {
    using Due = Sender::Due;
    if (std::exchange(has_new_data_, false)) {
        sender_.refresh_rtt(now);
    }
    const Due due = sender_.due(now);
    FrameWriter writer(scratch_);
    // Of the numbered packets only a ping carries one. An MTU probe is too likely to be lost.
    if (due != Due::ping &&
        (arrivals_.is_ack_due() || window_.is_update_due(received_.offset_read()))) {
        write_ack(now, writer);
        return finish(sealer_.seal_signal(writer.bytes(), out), *path_.peer());
    }
    if (due == Due::nothing) {
        return std::nullopt;
    }
    const Range offsets = sender_.take_data(due);
    if (due == Due::mtu_probe) {
        writer.pad_to(sender_.mtu_probe_bytes() - overhead_of(PacketType::ping));
    } else if (offsets.empty()) {
        write_ack(now, writer);
    }
    const std::size_t bytes = sealer_.seal_numbered(
        offsets.empty() ? PacketType::ping : PacketType::data, sender_.next_number(), offsets.begin,
        offsets.empty() ? writer.bytes() : sender_.buffer().bytes_at(offsets, scratch_), out);
    sender_.handle_sent(now, due, offsets, bytes);
    return finish(bytes, *path_.peer());
}

void Connection::write_ack(Time now, FrameWriter& writer) {
    if (is_established()) {
        window_.tune(now, received_.offset_highest(), sender_.rtt().of_path());
    }
    arrivals_.write_ack(now,
                        {.offset_received = received_.offset_received(),
                         .offset_limit = window_.advertise(received_.offset_read()),
                         .key_epoch = static_cast<std::uint32_t>(opener_.epoch())},
                        writer);
}

} // namespace trunkline::nic::reliable
