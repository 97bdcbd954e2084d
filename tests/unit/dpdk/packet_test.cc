#include "nic/dpdk/build.hh"
#include "nic/dpdk/reception.hh"
#include "tests/unit/dpdk/addresses.hh"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace trunkline::nic::dpdk {
namespace {

using Frame = std::vector<std::byte>;

const Interface alice{.mac = {2, 0, 0, 0, 0, 1}, .ip = ip_of("10.0.0.1")};
const Interface bob{.mac = {2, 0, 0, 0, 0, 2}, .ip = ip_of("10.0.0.2")};
constexpr std::size_t ip_at = sizeof(EthernetHeader);
constexpr std::size_t udp_at = ip_at + sizeof(Ipv4Header);

/// RFC 1071, a byte at a time, in host order.
std::uint16_t plain_sum(Bytes bytes) {
    std::uint32_t sum = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        sum += std::to_integer<std::uint32_t>(bytes[i]) << (i % 2 == 0 ? 8 : 0);
        sum = (sum & 0xffff) + (sum >> 16);
    }
    return static_cast<std::uint16_t>(sum);
}

Frame from_hex(std::string_view hex) {
    Frame frame;
    for (std::size_t i = 0; i < hex.size(); i += 2) {
        frame.push_back(std::byte(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16)));
    }
    return frame;
}

Frame datagram_to_bob(Bytes payload, const Interface& from = alice, Payload kind = Payload::plain) {
    const std::size_t header_bytes = UdpTemplate::header_bytes(from);
    Frame frame(header_bytes + payload.size());
    store(frame.data() + header_bytes, payload);
    UdpTemplate(from, bob.mac, 50000, {bob.ip, 32010}, kind).stamp(frame.data(), payload.size());
    return frame;
}

template <typename Edit>
Frame with_ip_header(Frame frame, Edit edit) {
    auto ip = load<Ipv4Header>(frame.data() + ip_at);
    edit(ip);
    ip.checksum = 0;
    ip.checksum = checksum_of(sum_of(object_bytes(ip)));
    store(frame.data() + ip_at, ip);
    return frame;
}

Frame arp_request_for(const IpAddress& ip, const Interface& from = alice) {
    Frame frame(64);
    frame.resize(build_request(from, ip, frame.data()));
    return frame;
}

std::optional<Drop> fault_in(const Frame& frame, const Interface& at = bob, std::uint16_t tag = 0) {
    const Packet packet = parse(at, frame, {tag});
    if (const auto* datagram = std::get_if<Datagram>(&packet)) {
        return checksum_fault(*datagram);
    }
    const auto* drop = std::get_if<Drop>(&packet);
    return drop != nullptr ? std::optional(*drop) : std::nullopt;
}

const Frame hello = datagram_to_bob(bytes_of("hello"));

TEST(Udp, LeavesOutTheChecksumOfASealedPayloadOnly) {
    for (const Payload kind : {Payload::plain, Payload::sealed}) {
        const Frame frame = datagram_to_bob(bytes_of("payload"), alice, kind);
        EXPECT_EQ(load<UdpHeader>(frame.data() + ip_at + sizeof(Ipv4Header)).checksum == 0,
                  kind == Payload::sealed);
        EXPECT_EQ(fault_in(frame), std::nullopt);
    }
}

TEST(Checksum, MatchesTheExampleOfRfc1071) {
    EXPECT_EQ(fold(sum_of(from_hex("0001f203f4f5f6f7"))), Be16(0xddf2).as_stored());
}

TEST(Checksum, MatchesAPlainSumAtEverySizeAndAlignment) {
    std::mt19937 random(1);
    Frame bytes(400);
    std::ranges::generate(bytes, [&] { return std::byte(random()); });
    for (std::size_t size = 0; size < 350; ++size) {
        const Bytes part = Bytes(bytes).subspan(size % 33, size);
        ASSERT_EQ(fold(sum_of(part)), Be16(plain_sum(part)).as_stored()) << size;
    }
    const Frame ones(64 * kib - 1, std::byte{0xff});
    EXPECT_EQ(fold(sum_of(ones)), Be16(plain_sum(ones)).as_stored());
}

TEST(Udp, HasTheStandardLayout) {
    EXPECT_EQ(hello, from_hex("0200000000020200000000010800"
                              "4500002100004000401126ca0a0000010a000002"
                              "c3507d0a000d67a4"
                              "68656c6c6f"));
}

TEST(Udp, IsParsedWithoutEthernetPadding) {
    Frame padded = hello;
    padded.resize(60, std::byte{0x55});
    const auto datagram = std::get<Datagram>(parse(bob, padded));
    EXPECT_EQ(datagram.from(), (Endpoint{alice.ip, 50000}));
    EXPECT_EQ(datagram.to_port, 32010);
    EXPECT_EQ(text_of(datagram.payload()), "hello");
    EXPECT_EQ(fault_in(padded), std::nullopt);
}

TEST(Udp, NeverSendsAChecksumOfZero) {
    for (unsigned word = 0; word <= 0xffff; ++word) {
        const Frame frame = datagram_to_bob(object_bytes(static_cast<std::uint16_t>(word)));
        ASSERT_NE(load<UdpHeader>(frame.data() + udp_at).checksum, 0);
        ASSERT_EQ(fault_in(frame), std::nullopt);
    }
}

TEST(Udp, AcceptsNoChecksum) {
    Frame frame = hello;
    store(frame.data() + udp_at + offsetof(UdpHeader, checksum), std::uint16_t{0});
    EXPECT_EQ(fault_in(frame), std::nullopt);
}

TEST(Udp, TellsAMissingOffloadFromDamage) {
    Interface offloading = alice;
    offloading.offloads_checksums = true;
    Frame frame = with_ip_header(datagram_to_bob(bytes_of("hello"), offloading), [](auto&) {});
    EXPECT_EQ(fault_in(frame), Drop::partial_checksum);

    // What a NIC does with it.
    store(frame.data() + udp_at + offsetof(UdpHeader, checksum),
          checksum_of(sum_of(Bytes(frame).subspan(udp_at))));
    EXPECT_EQ(frame, hello);

    frame.back() ^= std::byte{1};
    EXPECT_EQ(fault_in(frame), Drop::bad_checksum);
}

TEST(Ipv4, SkipsOptions) {
    Frame frame = hello;
    frame.insert(frame.begin() + udp_at, 4, std::byte{0});
    frame = with_ip_header(frame, [](Ipv4Header& ip) {
        ip.version_and_words = 0x46;
        ip.total_bytes = ip.total_bytes + 4;
    });
    EXPECT_EQ(text_of(std::get<Datagram>(parse(bob, frame)).payload()), "hello");
}

TEST(Ipv4, NamesWhatIsWrong) {
    const auto fault_after = [](auto edit) { return fault_in(with_ip_header(hello, edit)); };
    EXPECT_EQ(fault_after([](auto& ip) { ip.fragment = 0x2000; }), Drop::fragment);
    EXPECT_EQ(fault_after([](auto& ip) { ip.fragment = 1; }), Drop::fragment);
    EXPECT_EQ(fault_after([](auto& ip) { ip.to = ip_of("10.0.0.3").to_ipv4(); }), Drop::other_host);
    EXPECT_EQ(fault_after([](auto& ip) { ip.from = ip_of("10.0.0.255").to_ipv4(); }),
              Drop::malformed);
    EXPECT_EQ(fault_after([](auto& ip) { ip.protocol = 6; }), Drop::other_protocol);
    EXPECT_EQ(fault_after([](auto& ip) { ip.version_and_words = 0x44; }), Drop::malformed);
    EXPECT_EQ(fault_after([](auto& ip) { ip.version_and_words = 0x4f; }), Drop::malformed);
    EXPECT_EQ(fault_after([](auto& ip) { ip.total_bytes = 30; }), Drop::malformed);
    EXPECT_EQ(fault_in(hello, alice), Drop::other_host);

    Frame damaged = hello;
    damaged[ip_at + offsetof(Ipv4Header, time_to_live)] ^= std::byte{1};
    EXPECT_EQ(fault_in(damaged), Drop::bad_checksum);
}

TEST(Reception, HonoursEachVerdict) {
    const auto verdict_on = [](std::uint64_t flags) {
        rte_mbuf packet{};
        packet.ol_flags = flags;
        const Reception reception = reception_of(packet);
        return std::pair(reception.is_ip_header_sound, reception.is_datagram_sound);
    };
    EXPECT_EQ(verdict_on(0), std::pair(false, false));
    EXPECT_EQ(verdict_on(RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_BAD),
              std::pair(true, false));
    EXPECT_EQ(verdict_on(RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_GOOD),
              std::pair(false, true));
    EXPECT_EQ(verdict_on(RTE_MBUF_F_RX_IP_CKSUM_NONE | RTE_MBUF_F_RX_L4_CKSUM_NONE),
              std::pair(true, true));

    Frame frame = hello;
    store(frame.data() + ip_at + offsetof(Ipv4Header, checksum), std::uint16_t{0});
    EXPECT_EQ(fault_in(frame), Drop::bad_checksum);
    EXPECT_TRUE(std::holds_alternative<Datagram>(parse(bob, frame, {.is_ip_header_sound = true})));
}

TEST(Vlan, MustMatchWhetherOrNotTheDeviceStripsIt) {
    Interface sender = alice;
    Interface receiver = bob;
    sender.vlan = receiver.vlan = 7;
    const Frame tagged = datagram_to_bob(bytes_of("hello"), sender);
    EXPECT_EQ(Frame(tagged.begin() + 12, tagged.begin() + 18), from_hex("810000070800"));
    EXPECT_EQ(fault_in(tagged, receiver), std::nullopt);
    EXPECT_EQ(fault_in(hello, receiver, 0xa007), std::nullopt);
    EXPECT_EQ(fault_in(hello, receiver), Drop::other_vlan);
    EXPECT_EQ(fault_in(tagged, bob), Drop::other_vlan);
    EXPECT_EQ(fault_in(hello, bob, 7), Drop::other_vlan);
}

TEST(ArpPacket, ARequestGetsItsReply) {
    const Frame request = arp_request_for(bob.ip);
    EXPECT_EQ(Frame(request.begin(), request.begin() + 42),
              from_hex("ffffffffffff02000000000108060001080006040001"
                       "0200000000010a0000010000000000000a000002"));
    const auto asked = std::get<Discovery>(parse(bob, request));
    EXPECT_TRUE(asked.is_request && asked.is_for_us);

    Frame reply(64);
    reply.resize(build_reply(bob, asked, reply.data()));
    const auto answered = std::get<Discovery>(parse(alice, reply));
    EXPECT_TRUE(!answered.is_request && answered.is_for_us);
    EXPECT_EQ(answered.sender_mac, bob.mac);
    EXPECT_EQ(answered.sender_ip, bob.ip);
}

TEST(ArpPacket, OfOthersOnlyAnnouncementsMatter) {
    EXPECT_FALSE(std::get<Discovery>(parse(bob, arp_request_for(alice.ip))).is_for_us);
    EXPECT_EQ(fault_in(arp_request_for(ip_of("10.0.0.9"))), Drop::other_host);
    EXPECT_EQ(fault_in(arp_request_for(bob.ip, bob)), Drop::other_host);
}

const Frame ping = from_hex("0200000000020200000000010800"
                            "4500001f00004000400126dc0a0000010a000002"
                            "0800339a00010002616263");

TEST(Icmp, AnEchoRequestGetsItsReply) {
    Frame reply(64);
    reply.resize(build_echo_reply(bob, std::get<EchoRequest>(parse(bob, ping)), reply.data()));
    EXPECT_EQ(reply, from_hex("0200000000010200000000020800"
                              "4500001f00004000400126dc0a0000020a000001"
                              "00003b9a00010002616263"));
    EXPECT_EQ(fault_in(reply, alice), Drop::other_protocol);
}

TEST(Parse, EveryTruncationIsMalformed) {
    Frame arp = arp_request_for(bob.ip);
    arp.resize(42);
    for (const Frame& whole : {hello, ping, arp}) {
        for (auto end = whole.begin(); end != whole.end(); ++end) {
            EXPECT_EQ(fault_in(Frame(whole.begin(), end)), Drop::malformed);
        }
    }
}

TEST(Parse, GarbageNeverPointsOutsideTheFrame) {
    std::mt19937 random(2);
    const std::array samples{hello, ping, arp_request_for(bob.ip)};
    for (int round = 0; round < 50'000; ++round) {
        Frame frame = samples[round % samples.size()];
        for (unsigned edits = random() % 4; edits > 0; --edits) {
            frame[random() % frame.size()] = std::byte(random());
        }
        frame = round % 2 == 0 ? with_ip_header(frame, [](auto&) {}) : frame;
        const Packet packet = parse(bob, frame);
        Bytes inner = frame;
        if (const auto* datagram = std::get_if<Datagram>(&packet)) {
            inner = datagram->payload();
        } else if (const auto* echo = std::get_if<EchoRequest>(&packet)) {
            inner = echo->body;
        }
        ASSERT_GE(inner.data(), frame.data());
        ASSERT_LE(inner.size(), frame.size() - (inner.data() - frame.data()));
    }
}

TEST(NextHop, IsThePeerOnTheSubnetAndTheRouterBeyond) {
    Interface routed = alice;
    EXPECT_EQ(routed.next_hop(bob.ip), bob.ip);
    EXPECT_EQ(routed.next_hop(ip_of("10.0.1.2")), std::nullopt);
    routed.router_ip = ip_of("10.0.0.254");
    EXPECT_EQ(routed.next_hop(ip_of("10.0.1.2")), routed.router_ip);
    EXPECT_EQ(routed.next_hop(ip_of("10.0.0.255")), std::nullopt);
    EXPECT_EQ(routed.next_hop(ip_of("224.0.0.1")), std::nullopt);
    routed.prefix_length = 32;
    EXPECT_EQ(routed.next_hop(bob.ip), routed.router_ip);
}

const Interface alice6{.mac = alice.mac, .ip = ip_of("2001:db8::1"), .prefix_length = 64};
const Interface bob6{.mac = bob.mac, .ip = ip_of("2001:db8::2"), .prefix_length = 64};

template <typename Build>
Frame built(Build build) {
    Frame frame(128);
    frame.resize(build(frame.data()));
    return frame;
}

Frame datagram_to_bob6(Payload kind) {
    Frame frame(UdpTemplate::header_bytes(alice6) + 5);
    store(&frame[frame.size() - 5], bytes_of("hello"));
    UdpTemplate(alice6, bob.mac, 50000, {bob6.ip, 32010}, kind).stamp(frame.data(), 5);
    return frame;
}

Frame solicitation(const Interface& from, const IpAddress& target) {
    return built([&](std::byte* to) { return build_request(from, target, to); });
}

TEST(Ipv6, ADatagramHasTheStandardLayoutAndAlwaysAChecksum) {
    Frame frame = datagram_to_bob6(Payload::sealed);
    EXPECT_EQ(frame, from_hex("02000000000202000000000186dd60000000000d1140"
                              "20010db8000000000000000000000001"
                              "20010db8000000000000000000000002"
                              "c3507d0a000d2032"
                              "68656c6c6f"));
    EXPECT_EQ(std::get<Datagram>(parse(bob6, frame)).from(), (Endpoint{alice6.ip, 50000}));
    EXPECT_EQ(fault_in(frame, bob6), std::nullopt);
    EXPECT_EQ(fault_in(frame, bob), Drop::other_protocol);
    EXPECT_EQ(fault_in(hello, bob6), Drop::other_protocol);
    store(&frame[frame.size() - 7], std::uint16_t{0});
    EXPECT_EQ(fault_in(frame, bob6), Drop::bad_checksum);
    frame[ip_at + offsetof(Ipv6Header, next_header)] = std::byte{ip_protocol_fragment};
    EXPECT_EQ(fault_in(frame, bob6), Drop::fragment);
}

TEST(Ipv6, ASolicitationGetsItsAdvertisement) {
    const Frame request = solicitation(alice6, bob6.ip);
    EXPECT_EQ(load<Mac>(request.data()), (Mac{0x33, 0x33, 0xff, 0, 0, 2}));
    const auto asked = std::get<Discovery>(parse(bob6, request));
    EXPECT_TRUE(asked.is_request && asked.is_for_us && asked.sender_ip == alice6.ip);

    const Frame reply = built([&](std::byte* to) { return build_reply(bob6, asked, to); });
    const auto answered = std::get<Discovery>(parse(alice6, reply));
    EXPECT_TRUE(!answered.is_request && answered.is_for_us);
    EXPECT_EQ(std::pair(answered.sender_mac, answered.sender_ip), std::pair(bob.mac, bob6.ip));
}

TEST(Ipv6, TheAddressIsDefendedToAll) {
    const Frame probe = solicitation({.mac = alice.mac}, bob6.ip);
    const auto asked = std::get<Discovery>(parse(bob6, probe));
    const Frame reply = built([&](std::byte* to) { return build_reply(bob6, asked, to); });
    EXPECT_EQ(reply, built([](std::byte* to) { return build_announcement(bob6, to); }));
    EXPECT_FALSE(std::get<Discovery>(parse(alice6, reply)).is_for_us);
    EXPECT_EQ(fault_in(reply, bob6), Drop::other_host);
}

TEST(Ipv6, DiscoveryThatIsForOthersOrFromAfarIsDropped) {
    EXPECT_EQ(fault_in(solicitation(alice6, ip_of("2001:db8::1:0:2")), bob6), Drop::other_host);
    Frame request = solicitation(alice6, bob6.ip);
    request[ip_at + offsetof(Ipv6Header, hop_limit)] = std::byte{254};
    EXPECT_EQ(fault_in(request, bob6), Drop::malformed);
    request.back() ^= std::byte{1};
    EXPECT_EQ(fault_in(request, bob6), Drop::bad_checksum);
    for (const Frame& whole : {solicitation(alice6, bob6.ip), datagram_to_bob6(Payload::plain)}) {
        for (auto end = whole.begin(); end != whole.end(); ++end) {
            EXPECT_EQ(fault_in(Frame(whole.begin(), end), bob6), Drop::malformed);
        }
    }
}

TEST(Ipv6, ARouterMayBeLinkLocal) {
    Interface routed = alice6;
    routed.router_ip = ip_of("fe80::1");
    EXPECT_TRUE(routed.can_route_through(routed.router_ip));
    EXPECT_EQ(routed.next_hop(bob6.ip), bob6.ip);
    EXPECT_EQ(routed.next_hop(ip_of("2001:db8:0:1::2")), routed.router_ip);
    for (const char* none : {"ff02::1", "::1", "::", "10.0.0.2"}) {
        EXPECT_EQ(routed.next_hop(ip_of(none)), std::nullopt) << none;
    }
}

} // namespace
} // namespace trunkline::nic::dpdk
