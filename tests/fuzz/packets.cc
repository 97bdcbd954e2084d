// Input: a digit that chooses a small binary format, and then that.

#include "base/text/printable.hh"
#include "gateway/session/text.hh"
#include "nic/dpdk/build.hh"
#include "services/tunnel/worker/circuit.hh"
#include "tests/fuzz/harness.hh"
#include "wire/bundle.hh"
#include "wire/call.hh"
#include "wire/client_protocol.hh"
#include "wire/frame.hh"
#include "wire/properties.hh"
#include "wire/topic.hh"

namespace trunkline::fuzz {
namespace {

/// No mutation would get a checksum right.
void mend_checksum(MutableBytes covered, std::size_t field_at, std::uint64_t pseudo_sum = 0) {
    if (covered.size() >= field_at + sizeof(std::uint16_t)) {
        store(&covered[field_at], std::uint16_t{0});
        store(&covered[field_at], nic::dpdk::checksum_of(pseudo_sum + nic::dpdk::sum_of(covered)));
    }
}

void mend_icmpv6(MutableBytes packet) {
    namespace dpdk = nic::dpdk;
    const auto ip = load<dpdk::Ipv6Header>(packet.data());
    const std::size_t options_bytes = ip.next_header == dpdk::ip_protocol_hop_by_hop ? 8 : 0;
    if (ip.next_header != dpdk::ip_protocol_udp && options_bytes <= ip.payload_bytes &&
        sizeof ip + ip.payload_bytes <= packet.size()) {
        const MutableBytes body =
            packet.subspan(sizeof ip, ip.payload_bytes).subspan(options_bytes);
        mend_checksum(body, offsetof(dpdk::IcmpHeader, checksum),
                      dpdk::pseudo_header_sum(dpdk::addresses_in(packet, ip),
                                              dpdk::ip_protocol_icmpv6, body.size()));
    }
}

bool read_ethernet_frame(MutableBytes frame) {
    namespace dpdk = nic::dpdk;
    dpdk::Interface own{.mac = {2, 0, 0, 0, 0, 2}, .ip = IpAddress::from_ipv4(0x0a00'0002)};
    constexpr std::size_t ip_at = sizeof(dpdk::EthernetHeader);
    if (frame.size() > ip_at + sizeof(dpdk::Ipv6Header) &&
        load<dpdk::EthernetHeader>(frame.data()).type == dpdk::ether_type_ipv6) {
        own.ip = *IpAddress::parse("2001:db8::2");
        mend_icmpv6(frame.subspan(ip_at));
    }
    if (frame.size() > ip_at + sizeof(dpdk::Ipv4Header) && frame.size() <= UINT16_MAX &&
        load<dpdk::EthernetHeader>(frame.data()).type == dpdk::ether_type_ipv4) {
        const auto ip = load<dpdk::Ipv4Header>(&frame[ip_at]);
        const std::size_t body_at = std::min(ip_at + ip.version_and_words % 16 * 4, frame.size());
        mend_checksum(frame.first(body_at).subspan(ip_at), offsetof(dpdk::Ipv4Header, checksum));
        if (ip.protocol == dpdk::ip_protocol_icmp) {
            mend_checksum(frame.subspan(body_at), offsetof(dpdk::IcmpHeader, checksum));
        }
    }
    const dpdk::Packet packet = dpdk::parse(own, frame);
    std::vector<std::byte> reply(std::max<std::size_t>(frame.size(), 128));
    if (const auto* heard = std::get_if<dpdk::Discovery>(&packet)) {
        require(dpdk::build_reply(own, *heard, reply.data()) <= reply.size());
    } else if (const auto* echo = std::get_if<dpdk::EchoRequest>(&packet)) {
        require(dpdk::build_echo_reply(own, *echo, reply.data()) <= frame.size());
    } else if (const auto* datagram = std::get_if<dpdk::Datagram>(&packet)) {
        const Bytes payload = datagram->payload();
        const std::size_t payload_at = dpdk::UdpTemplate::header_bytes(own);
        store(reply.data() + payload_at, payload);
        dpdk::UdpTemplate(own, own.mac, 1, {own.ip, 1}).stamp(reply.data(), payload.size());
        const auto echoed = std::get<dpdk::Datagram>(dpdk::parse(own, reply));
        require(!checksum_fault(echoed) && text_of(echoed.payload()) == text_of(payload));
        return !checksum_fault(*datagram);
    }
    return !std::holds_alternative<dpdk::Drop>(packet);
}

/// A segment's `connection` chooses what the socket does next. Those that announce more data than
/// they have are heard too, since no input is long enough to fill a window.
bool read_tunnel_segments(MutableBytes input) {
    namespace tunnel = gateway::tunnel;
    constexpr std::size_t budget_bytes = 16 * mib;
    tunnel::WindowBudget budget(budget_bytes);
    Time now{};
    tunnel::Circuit circuit(tunnel::End::far,
                            {mib, tunnel::segment_bytes_max, std::chrono::hours(1)}, budget, now);
    std::size_t unwritten = 0;
    for (Bytes rest = input; rest.size() >= sizeof(tunnel::SegmentHeader);) {
        const auto header = load<tunnel::SegmentHeader>(rest.data());
        const auto segment = tunnel::Segment::parse(rest);
        rest = rest.subspan(segment ? header.header_bytes + segment->data.size() : sizeof header);
        now += std::chrono::milliseconds(header.connection / 4 % 2048);
        circuit.on_tick(tunnel::Path::routed, {}, now);
        unwritten += circuit.on_segment(header) ? header.data_bytes : 0;
        if ((header.connection & 1U) != 0 && !circuit.ending()) {
            circuit.on_written(std::exchange(unwritten, 0));
            circuit.take_shutdown();
        }
        if (circuit.has_news()) {
            circuit.take_segment((header.connection & 2U) != 0 ? circuit.sendable() : 0);
        }
        require(unwritten <= circuit.window_bytes() && circuit.window_bytes() <= mib);
    }
    const bool is_sound = !circuit.ending();
    circuit.reset(tunnel::Ending::removed);
    require(budget.free_bytes() == budget_bytes);
    return is_sound;
}

bool read_bundle_header(MutableBytes input) {
    const auto view = wire::BundleView::parse(input);
    if (!view || input.size() > UINT16_MAX) {
        return false;
    }
    const auto rewritten = [](const wire::BundleView& from) {
        std::vector<wire::Leg> legs;
        from.for_each_leg([&](const wire::Leg& leg) { legs.push_back(leg); });
        const wire::BundleHeader& header = from.header();
        const wire::Envelope envelope{header.prefix.kind,  header.source, header.label(),
                                      header.prefix.flags, header.ttl,    from.trail()};
        std::vector<std::byte> bytes(wire::header_bytes_for(envelope, legs));
        wire::write_header(bytes, envelope, legs, header.prefix.payload_bytes);
        return bytes;
    };
    const std::vector<std::byte> once = rewritten(*view);
    require(rewritten(wire::BundleView::parse(once).value()) == once);
    return true;
}

bool read_frame_head(MutableBytes input) {
    const auto frame = wire::Frame::parse(input);
    if (!frame) {
        return false;
    }
    std::vector<std::byte> properties;
    wire::PropertyReader reader(frame->properties());
    while (const auto property = reader.next()) {
        wire::append_property(properties, *property);
    }
    require(wire::are_valid_properties(properties));
    const wire::FrameFields fields{frame->topic(), frame->key_hash(), properties,
                                   frame->expires_at_ms(), frame->priority()};
    std::vector<std::byte> head(fields.head_bytes());
    fields.write_head(head.data(), frame->body_bytes());
    const wire::Frame again = wire::Frame::parse(head).value();
    require(wire::is_same_topic(again.topic(), frame->topic()) && again.size() <= frame->size());
    require(again.expires_at_ms() == frame->expires_at_ms());
    return reader.ok();
}

bool read_request_body(MutableBytes input) {
    const wire::Attachment attachment = wire::Attachment::parse(input);
    const std::string attach = attachment.encode();
    const wire::Attachment again = wire::Attachment::parse(bytes_of(attach));
    require(again.name == attachment.name && again.token == attachment.token);

    const auto call = wire::CallFields::parse(input);
    if (call) {
        const std::string once = call->encode();
        require(wire::CallFields::parse(bytes_of(once)).value().encode() == once);
    }
    const auto terms = wire::Terms::parse(input);
    require(!terms ||
            terms->topic.size() + terms->selector.size() + terms->pattern.size() < input.size());
    return call || terms;
}

std::string recoded(gateway::Body body, gateway::Coding coding) {
    std::string text;
    gateway::Recoder recoder(body, coding);
    for (Bytes piece = recoder.next(); !piece.empty(); piece = recoder.next()) {
        text.append(text_of(piece));
    }
    return text;
}

std::string normalised(gateway::Body body) {
    gateway::Normaliser normaliser(body);
    while (!normaliser.is_done()) {
        normaliser.advance();
    }
    return recoded(body, gateway::Coding::bytes).substr(0, normaliser.written_bytes());
}

/// The text lies in two buffers, as a large body does.
bool read_text(MutableBytes input) {
    const std::string text(text_of(input));
    const auto first_bytes = static_cast<std::uint32_t>(input.size() / 2);
    std::vector<std::byte> first_half = alone(text.substr(0, first_bytes));
    Buffer second{input.data() + first_bytes,
                  static_cast<std::uint32_t>(input.size()) - first_bytes, 0, 1};
    Buffer first{first_half.data(), first_bytes, 0, 1, nullptr, &second};
    const gateway::Body split(first, 0, text.size());

    const gateway::TextScan survey = gateway::TextScan::of_whole(split);
    require(survey.is_utf8() == wire::try_hash_shard_key(text).has_value());
    for (const gateway::Coding coding : {gateway::Coding::json, gateway::Coding::modified_utf8}) {
        std::string coded = recoded(split, coding);
        require(coded == recoded(gateway::Body::to_read(text), coding));
        require(!survey.is_utf8() || coded.size() == survey.size_in(coding));
        require(!survey.is_utf8() || coding == gateway::Coding::json ||
                normalised(gateway::Body::to_read(coded)) == text);
    }
    require(normalised(split) == normalised(gateway::Body::to_read(std::string(text))));

    const std::string shown = printable(text);
    require(printable(shown) == shown && shown.find_first_of("\n\r\x1b") == std::string::npos);
    require(!wire::shard_in_topic(text) || text.size() > wire::topic_bytes_max ||
            wire::topic_error(text).empty());
    return survey.is_utf8();
}

} // namespace

bool packets(std::string_view input) {
    constexpr std::array formats{read_ethernet_frame, read_tunnel_segments, read_bundle_header,
                                 read_frame_head,     read_request_body,    read_text};
    const auto read = formats[take_digit(input, formats.size())];
    std::vector<std::byte> bytes = alone(input);
    return read(bytes);
}

} // namespace trunkline::fuzz
