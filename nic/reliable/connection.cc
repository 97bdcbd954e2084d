#include "nic/reliable/connection.hh"

#include <stdexcept>
#include <string>
#include <utility>

namespace trunkline::nic::reliable {
namespace {

constexpr std::size_t udp_payload_bytes_max = 65507;
/// Well over what the largest window holds, and a tiny part of what garbage would show.
constexpr std::uint64_t number_leap_max = std::uint64_t{1} << 24U;
/// One is a stray packet. With this many in a row, the ends no longer agree on what was sent.
constexpr unsigned implausible_acks_max = 16;

void require_within(const std::string& what, std::size_t bytes, std::size_t min, std::size_t max) {
    if (bytes < min || bytes > max) {
        throw std::invalid_argument("a lane's " + what + " must be from " + std::to_string(min) +
                                    " to " + std::to_string(max) + " bytes, not " +
                                    std::to_string(bytes));
    }
}

Settings checked(const Settings& settings) {
    require_within("largest UDP payload", settings.datagram_bytes_max, datagram_bytes_base,
                   udp_payload_bytes_max);
    require_within("window", settings.window_bytes_max, window_bytes_min, window_bytes_limit);
    return settings;
}

} // namespace

Connection::Connection(const Settings& settings, Counters& counters)
    : settings_(checked(settings)), counters_(counters),
      sender_(settings.datagram_bytes_max, settings.window_bytes_max, counters),
      received_(settings.window_bytes_max), window_(settings.window_bytes_max),
      path_(settings.remote, settings.seed) {}

void Connection::start(Time now) {
    window_.start(now);
    sender_.ping();
}

void Connection::close() {
    end_with_reset("closed");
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

void Connection::write(Bytes bytes) {
    if (bytes.size() > writable()) [[unlikely]] {
        end_with_reset("a write did not fit the send buffer");
    }
    if (!has_ended()) {
        sender_.buffer().write(bytes);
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
    Packet packet;
    if (const auto flaw = packet.parse(datagram)) {
        drop(*flaw);
    } else if (const auto objection = check(packet)) {
        drop(*objection);
    } else {
        accept(now, from, packet);
    }
}

void Connection::drop(Drop reason) {
    counters_.drops[reason].add();
    if (reason == Drop::unsent_acknowledged && ++implausible_acks_ == implausible_acks_max) {
        end_with_reset("the other end keeps acknowledging what was never sent");
    }
}

void Connection::accept(Time now, const Endpoint& from, const Packet& packet) {
    if (from != path_.peer() || packet.challenge || packet.response) [[unlikely]] {
        follow_peer(now, from, packet);
    }
    if (packet.type == PacketType::numbered && !arrivals_.add(now, packet.number)) {
        drop(Drop::duplicate);
        return;
    }
    counters_.packets_received.add();
    if (packet.type == PacketType::reset) {
        end_reason_ = closed_by_peer;
    }
    if (packet.ack) {
        implausible_acks_ = 0;
        sender_.handle_ack(now, *packet.ack);
    }
    if (!packet.data.empty()) {
        received_.insert(packet.offset, packet.data);
        has_new_data_ = true;
    }
}

/// Comes before any change of state, so that a packet is taken whole or not at all.
inline std::optional<Drop> Connection::check(const Packet& packet) const {
    if (packet.lane_id != settings_.local_id ||
        (packet.type == PacketType::reset && packet.reset_by != settings_.remote_id)) {
        return Drop::wrong_lane;
    }
    if (has_ended()) {
        return Drop::after_end;
    }
    if (packet.number > arrivals_.number_end() + number_leap_max) {
        return Drop::implausible_number;
    }
    if (packet.offset + packet.data.size() > window_.limit()) {
        return Drop::beyond_window;
    }
    if (packet.ack && !sender_.is_plausible(*packet.ack)) {
        return Drop::unsent_acknowledged;
    }
    return std::nullopt;
}

void Connection::follow_peer(Time now, const Endpoint& from, const Packet& packet) {
    if (packet.challenge) {
        response_due_ = {from, *packet.challenge};
    }
    const std::optional<Endpoint> former = path_.peer();
    if (packet.response && path_.handle_response(*packet.response) && former) {
        counters_.rebindings.add();
        // A new port alone is a NAT's doing, on the same path (RFC 9000, section 9.4).
        if (former->ip != path_.peer()->ip) {
            sender_.handle_new_path();
        }
        sender_.ping(); // Its acknowledgement shows what went to the dead address.
    }
    // A straggler from the address that the peer has left is no reason to go back.
    if (from != path_.peer() && packet.number >= arrivals_.number_end()) {
        path_.handle_new_address(now, from, sender_.rtt());
    }
}

std::optional<Transmit> Connection::poll_transmit(Time now, MutableBytes out) {
    if (out.size() < settings_.datagram_bytes_max) {
        return std::nullopt;
    }
    if (has_ended()) {
        return write_reset(out);
    }
    if (response_due_) {
        return write_token(FrameType::response, *std::exchange(response_due_, {}), out);
    }
    if (now >= path_.challenge_at()) {
        return write_token(FrameType::challenge, path_.take_challenge(now, sender_.rtt()), out);
    }
    return path_.peer() ? write_to_peer(now, out) : std::nullopt;
}

// Built in place: a copy would stall on the stores just made, for 10 ns a packet.
std::optional<Transmit> Connection::finish(const PacketWriter& writer, const Endpoint& to) {
    counters_.packets_sent.add();
    return std::make_optional<Transmit>(writer.size(), to);
}

std::optional<Transmit> Connection::write_reset(MutableBytes out) {
    if (!std::exchange(is_reset_due_, false) || !path_.peer()) {
        return std::nullopt;
    }
    PacketWriter writer(out, settings_.remote_id, PacketType::reset, sender_.next_number());
    writer.add_reset(settings_.local_id);
    return finish(writer, *path_.peer());
}

std::optional<Transmit> Connection::write_token(FrameType type, PathValidator::Token token,
                                                MutableBytes out) {
    PacketWriter writer(out, settings_.remote_id, PacketType::unnumbered, sender_.next_number());
    writer.add_token(type, token.value);
    return finish(writer, token.address);
}

std::optional<Transmit> Connection::write_to_peer(Time now, MutableBytes out) {
    using Due = Sender::Due;
    if (std::exchange(has_new_data_, false)) {
        sender_.refresh_rtt(now);
    }
    const Due due = sender_.due(now);
    const bool is_ack_due =
        arrivals_.is_ack_due() || window_.is_update_due(received_.offset_read());
    if (due == Due::nothing && !is_ack_due) {
        return std::nullopt;
    }
    PacketWriter writer(out.first(sender_.packet_bytes_max(due)), settings_.remote_id,
                        due == Due::nothing ? PacketType::unnumbered : PacketType::numbered,
                        sender_.next_number());
    // An MTU probe is too likely to be lost to carry an acknowledgement.
    if (due == Due::data ? is_ack_due : due != Due::mtu_probe) {
        write_ack(now, writer);
    }
    if (due != Due::nothing) {
        sender_.send(now, due, writer);
    }
    return finish(writer, *path_.peer());
}

void Connection::write_ack(Time now, PacketWriter& writer) {
    if (is_established()) {
        window_.tune(now, received_.offset_highest(), sender_.rtt().of_path());
    }
    arrivals_.write_ack(now, received_.offset_received(),
                        window_.advertise(received_.offset_read()), writer);
}

} // namespace trunkline::nic::reliable
