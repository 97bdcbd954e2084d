// What someone without the keys can do, who sees every packet and can send any.

#include "tests/unit/reliable/network.hh"

#include <gtest/gtest.h>

#include <set>

namespace trunkline::nic::reliable {
namespace {

const Endpoint elsewhere{IpAddress::from_ipv4(0xc6336401), 7};

/// A lane's life with resends, both kinds of probe, many keys, a rebinding and a reset.
/// `watch` sees each datagram as it is sent, with the host that it is for.
void live_eventfully(Network& network, const Lane& lane,
                     const std::function<void(Host&, const Datagram&)>& watch) {
    network.shape({.delay = 2ms,
                   .datagram_bytes_max = 1400,
                   .loss = 0.03,
                   .reordering = 0.02,
                   .held_max = 3ms});
    network.forth.filter = [&](Datagram& datagram) { return watch(lane.listener, datagram), true; };
    network.back.filter = [&](Datagram& datagram) { return watch(lane.dialler, datagram), true; };
    const auto send_more = [&] {
        lane.dialler.bytes_to_write = lane.listener.bytes_to_write += mib / 2;
    };
    const auto finish = [&] {
        ASSERT_TRUE(network.run_until([&] { return lane.is_done(); }, 60s));
    };
    send_more();
    finish();

    send_more();
    network.forth.loss = 1;
    network.run_for(300ms);
    network.forth.loss = 0.03;
    lane.dialler.address.port += 100;
    finish();

    network.forth.loss = network.forth.reordering = 0;
    lane.dialler.connection.close();
    network.run_for(100ms);
    EXPECT_EQ(lane.listener.connection.end_reason(), closed_by_peer);
    EXPECT_EQ(lane.listener.counters.rebindings.get(), 1);
    EXPECT_GT(lane.dialler.counters.probe_timeouts.get(), 0);
    for (const Host* host : {&lane.dialler, &lane.listener}) {
        EXPECT_GT(host->counters.bytes_resent.get(), 0);
        EXPECT_GT(host->connection.key_updates().get(), 20);
    }
    network.shape({});
}

Lane add_rekeying_lane(Network& network) {
    return network.add_lane({.keying = {.packets_per_key = 16}});
}

// Host::open() shows which key and nonce a packet was really sealed with.
TEST(Sealing, NeverUsesANonceTwiceUnderAKey) {
    Network network;
    const Lane lane = add_rekeying_lane(network);
    std::set<std::tuple<const Host*, std::uint64_t, std::uint64_t>> used;
    std::set<PacketType> types;
    live_eventfully(network, lane, [&](Host& to, const Datagram& datagram) {
        const Host& from = &to == &lane.dialler ? lane.listener : lane.dialler;
        const auto header = load<PacketHeader>(datagram.bytes.data());
        from.open(datagram.bytes);
        EXPECT_TRUE(used.emplace(&from, from.connection.key_updates().get(), header.serial).second);
        types.insert(header.type());
    });
    EXPECT_EQ(types.size(), 4);
}

/// Every datagram of such a life. If `interferes`, each is preceded by false ones, and must still
/// be the same.
std::vector<std::vector<std::byte>> transcript(bool interferes) {
    Network network;
    const Lane lane = add_rekeying_lane(network);
    std::mt19937_64 random;
    std::vector<std::vector<std::byte>> sent;
    const auto expect_refusal = [&](Host& to, const Endpoint& from, Bytes bytes) {
        const std::uint64_t before = drops_of(to);
        to.connection.handle_datagram(network.now(), random() % 2 == 0 ? from : elsewhere, bytes);
        EXPECT_EQ(drops_of(to), before + 1);
    };
    live_eventfully(network, lane, [&](Host& to, const Datagram& datagram) {
        const std::vector<std::byte>& real = sent.emplace_back(datagram.bytes);
        if (!interferes) {
            return;
        }
        for (const std::size_t reach : {sizeof(PacketHeader), real.size()}) {
            std::vector<std::byte> altered = real;
            altered[random() % reach] ^= static_cast<std::byte>(1U << random() % 8);
            expect_refusal(to, datagram.from, altered);
        }
        expect_refusal(to, datagram.from, Bytes(real).first(random() % real.size()));

        SealedPacket packet;
        ASSERT_EQ(packet.parse(real), std::nullopt);
        for (const PacketType type :
             {PacketType::data, PacketType::ping, PacketType::signal, PacketType::reset}) {
            PacketHeader header = packet.header;
            header.serial =
                PacketHeader::serial_of(type, random(), header.number() + random() % 2 * mib);
            expect_refusal(to, datagram.from,
                           sealed_under({packet_suite, test_keying(0, true).sending}, header,
                                        type == PacketType::reset ? Bytes{} : packet.body));
        }

        Host& from = &to == &lane.dialler ? lane.listener : lane.dialler;
        std::vector<std::byte> reflected = real;
        store(reflected.data(), from.local_id);
        expect_refusal(from, to.address, reflected);
    });
    EXPECT_EQ(lane.listener.counters.drops[Drop::bad_tag].get() > sent.size(), interferes);
    return sent;
}

TEST(Sealing, LetsNoForgedOrAlteredPacketChangeAnything) {
    EXPECT_TRUE(transcript(true) == transcript(false));
}

std::vector<std::vector<std::byte>> transcript_with_replays(bool replays) {
    Network network;
    const Lane lane = add_rekeying_lane(network);
    std::mt19937_64 random;
    std::map<Host*, std::vector<Datagram>> arrived;
    std::set<PacketType> types;
    const auto replay = [&](Host& to, const Datagram& datagram) {
        const std::uint64_t before = drops_of(to);
        to.connection.handle_datagram(network.now(), random() % 2 == 0 ? datagram.from : elsewhere,
                                      datagram.bytes);
        EXPECT_EQ(drops_of(to), before + 1);
        types.insert(load<PacketHeader>(datagram.bytes.data()).type());
    };
    for (Host* host : {&lane.dialler, &lane.listener}) {
        host->on_handled = [&, host](const Datagram& datagram) {
            std::vector<Datagram>& earlier = arrived[host];
            earlier.push_back(datagram);
            if (replays) {
                replay(*host, datagram);
                replay(*host, earlier[random() % earlier.size()]);
            }
        };
    }
    std::vector<std::vector<std::byte>> sent;
    live_eventfully(network, lane,
                    [&](Host&, const Datagram& datagram) { sent.push_back(datagram.bytes); });
    EXPECT_EQ(types.size(), replays ? 4 : 0);
    return sent;
}

TEST(Sealing, LetsNoReplayedPacketChangeAnything) {
    EXPECT_TRUE(transcript_with_replays(true) == transcript_with_replays(false));
}

struct TextSink final : StreamSink {
    MutableBytes room() override { return MutableBytes(bytes).subspan(filled); }
    void fill(std::size_t size) override { filled += size; }
    std::string_view text() const { return text_of(Bytes(bytes).first(filled)); }

    std::array<std::byte, 12> bytes{};
    std::size_t filled = 0;
};

TEST(Sealing, LetsNoForgeryCountInASinkOrSpoilWhatHasArrived) {
    Network network;
    const Lane lane = network.add_lane();
    network.run_for(1s);
    TextSink sink;
    Connection& connection = lane.listener.connection;
    connection.deliver_to(sink);
    std::uint64_t number = 100;
    const auto send = [&](std::uint64_t offset, std::string_view text, bool is_forged) {
        std::vector<std::byte> packet =
            lane.dialler.seal(PacketType::data, ++number, bytes_of(text), offset);
        packet.back() ^= static_cast<std::byte>(is_forged);
        connection.handle_datagram(network.now(), lane.dialler.address, packet);
    };
    send(0, "one ", false);
    send(0, "XXXXXXXX", true);
    send(4, "XXXX", true);
    EXPECT_EQ(sink.text(), "one ");
    send(8, "three", false);
    send(4, "XXXXXXXX", true);
    send(8, "XXXXX", true);
    send(4, "two ", false);
    EXPECT_EQ(sink.text(), "one two thre");
    std::array<std::byte, 4> rest{};
    EXPECT_EQ(text_of(Bytes(rest).first(connection.read(rest))), "e");
    EXPECT_EQ(lane.listener.counters.drops[Drop::bad_tag].get(), 4);
}

TEST(Sealing, ChangesTheKeyOfAnEndThatOnlyAcknowledges) {
    Network network;
    const Lane lane = add_rekeying_lane(network);
    lane.dialler.bytes_to_write = endless;
    network.run_for(2s);
    EXPECT_GT(lane.listener.connection.key_updates().get(), 10);
    EXPECT_EQ(drops_of(lane.dialler) + drops_of(lane.listener), 0);
}

TEST(Sealer, KeepsAKeyUntilItIsConfirmedButNotBeyondItsLimit) {
    Sealer sealer(test_keying(1, true).sending, 1, 1);
    std::array<std::byte, 64> out{};
    std::uint64_t packets = 0;
    for (; !sealer.is_worn_out(); ++packets) {
        sealer.seal_reset(out.data());
        sealer.handle_confirmed(0);
    }
    EXPECT_EQ(sealer.epoch().get(), 1);
    EXPECT_EQ(packets, Sealer::packets_per_key_max); // One of them under the first key.
}

} // namespace
} // namespace trunkline::nic::reliable
