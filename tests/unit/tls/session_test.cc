#include "tests/unit/tls/fixtures.hh"

#include <gtest/gtest.h>

#include <random>
#include <thread>

namespace trunkline::tls {
namespace {

std::string read_text(Session& session) {
    std::string text(64 * kib, '\0');
    text.resize(session.read(std::as_writable_bytes(std::span(text))));
    return text;
}

void send_text(Session& session, std::string_view text) {
    session.write(bytes_of(text));
    session.flush();
}

/// Writes, flushes and reads in random sizes, often right up to writable().
void expect_transfer(Session& from, Session& to, std::size_t total, unsigned seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    std::vector<std::byte> sent(total);
    std::ranges::generate(sent, [&] { return static_cast<std::byte>(random()); });
    std::vector<std::byte> received(total);
    const auto some = [&](std::size_t limit) {
        return std::min<std::size_t>(limit, random() % (std::size_t{2} << random() % 17));
    };
    for (std::size_t written = 0, read = 0; read < total;) {
        std::size_t room = std::min(from.writable(), total - written);
        for (int piece = 0; piece < 3; ++piece) {
            const std::size_t count = some(room);
            from.write(Bytes(sent).subspan(written, count));
            written += count;
            room -= count;
        }
        const std::size_t writable = from.writable();
        if (random() % 3 == 0) {
            from.flush();
        }
        read += to.read(MutableBytes(received).subspan(read, some(total - read)));
        ASSERT_GE(from.writable(), writable);
        ASSERT_EQ(from.end_reason(), "");
        ASSERT_EQ(to.end_reason(), "");
    }
    EXPECT_TRUE(sent == received);
}

class Sessions : public testing::Test {
protected:
    void SetUp() override { ASSERT_TRUE(pair.shake_hands()) << pair.dialler.end_reason(); }

    TestAuthority authority;
    Files client = authority.client("app_1");
    Files gateway = authority.gateway("gw");
    SessionPair pair{client, gateway};
};

TEST_F(Sessions, KnowEachOtherByCertificate) {
    EXPECT_EQ(pair.dialler.peer(), (Identity{"east", "gw", "default", true}));
    EXPECT_EQ(pair.acceptor.peer(), (Identity{"east", "app_1", "acme", false}));
    EXPECT_EQ(pair.acceptor.peer().node(), "east_app_1");
}

TEST_F(Sessions, ShakeHandsOverATinyStream) {
    SessionPair narrow(client, gateway, 61);
    narrow.wire.up.read_bytes_max = narrow.wire.down.read_bytes_max = 1;
    EXPECT_EQ(narrow.dialler.writable(), 0U);
    ASSERT_TRUE(narrow.shake_hands());
    expect_transfer(narrow.dialler, narrow.acceptor, 1000, 1);
}

TEST_F(Sessions, CarryEveryByteWhateverTheSplits) {
    for (const unsigned split : {7U, 1399U, 16385U, 100000U}) {
        pair.wire.up.read_bytes_max = pair.wire.down.read_bytes_max = split;
        expect_transfer(pair.dialler, pair.acceptor, 500 * kib, split);
        expect_transfer(pair.acceptor, pair.dialler, 500 * kib, split + 1);
    }
    EXPECT_EQ(pair.dialler.key_updates().get(), 1U);
    EXPECT_EQ(pair.acceptor.key_updates().get(), 1U);
}

TEST_F(Sessions, HaveRoomForAKeyUpdateAheadOfEveryRecord) {
    pair.dialler.rekey_every(1);
    expect_transfer(pair.dialler, pair.acceptor, 2 * mib, 5);
    EXPECT_GE(pair.dialler.key_updates().get(), 2 * mib / record_bytes - 1);
    expect_transfer(pair.acceptor, pair.dialler, 100 * kib, 6);
}

TEST_F(Sessions, GatherSmallWritesIntoFullRecords) {
    const std::size_t before = pair.wire.up.written;
    for (int i = 0; i < 2000; ++i) {
        pair.dialler.write(bytes_of("ten bytes."));
    }
    pair.dialler.flush();
    EXPECT_EQ(pair.wire.up.written - before, 20000 + 2 * 22);
    EXPECT_EQ(read_text(pair.acceptor).size(), 20000U);
}

TEST_F(Sessions, MoveToAnotherStreamAndThreadWithoutReadingAhead) {
    send_text(pair.dialler, "first");
    send_text(pair.dialler, "second");
    std::array<std::byte, 5> first{};
    ASSERT_EQ(pair.acceptor.read(first), first.size());

    Wire next;
    next.dialler_end.write(pair.wire.up.bytes);
    ASSERT_EQ(next.up.written, 6 + 22);
    std::thread([&] {
        pair.dialler.move_to(next.dialler_end);
        pair.acceptor.move_to(next.acceptor_end);
        send_text(pair.dialler, " third");
        EXPECT_EQ(read_text(pair.acceptor), "second third");
        expect_transfer(pair.acceptor, pair.dialler, 400 * kib, 7);
    }).join();
    EXPECT_TRUE(pair.wire.down.bytes.empty());
}

TEST_F(Sessions, EndAsTheStreamBelowDoesAfterItsLastBytes) {
    send_text(pair.dialler, "last words");
    pair.wire.up.end_reason = "Connection reset by peer";
    send_text(pair.acceptor, "too late");
    EXPECT_EQ(read_text(pair.acceptor), "last words");
    EXPECT_EQ(read_text(pair.acceptor), "");
    EXPECT_EQ(pair.acceptor.end_reason(), "Connection reset by peer");
}

TEST_F(Sessions, EndAtADamagedRecord) {
    send_text(pair.dialler, "sound");
    send_text(pair.dialler, "damaged");
    pair.wire.up.bytes.back() ^= std::byte{1};
    EXPECT_EQ(read_text(pair.acceptor), "sound");
    EXPECT_EQ(pair.acceptor.end_reason(), "a TLS record was damaged on its way here");
    EXPECT_EQ(read_text(pair.dialler), "");
    EXPECT_EQ(pair.dialler.end_reason(), "a TLS record was damaged on its way to the peer");
}

TEST_F(Sessions, ExportSecretsThatDifferByLabelRoleAndSession) {
    const auto text = [](const Session& session, std::string_view label, Role role) {
        return std::string(text_of(session.export_secret(label, role).bytes()));
    };
    const std::string secret = text(pair.dialler, "EXPORTER-a", Role::dialler);
    EXPECT_EQ(secret, text(pair.acceptor, "EXPORTER-a", Role::dialler));
    EXPECT_NE(secret, text(pair.acceptor, "EXPORTER-a", Role::acceptor));
    EXPECT_NE(secret, text(pair.acceptor, "EXPORTER-b", Role::dialler));
    SessionPair other(client, gateway);
    ASSERT_TRUE(other.shake_hands());
    EXPECT_NE(secret, text(other.dialler, "EXPORTER-a", Role::dialler));
}

TEST_F(Sessions, BindAProofToSecretRoleAndSession) {
    const std::string proof = pair.dialler.prove("secret", Role::dialler);
    EXPECT_TRUE(pair.acceptor.verify("secret", Role::dialler, proof));
    EXPECT_FALSE(pair.acceptor.verify("Secret", Role::dialler, proof));
    EXPECT_FALSE(pair.acceptor.verify("secret", Role::acceptor, proof));
    EXPECT_FALSE(pair.acceptor.verify("secret", Role::dialler, proof.substr(0, 10)));
    EXPECT_FALSE(pair.acceptor.verify({}, Role::dialler, {}));
    EXPECT_TRUE(pair.dialler.verify({}, Role::acceptor, pair.acceptor.prove("", Role::acceptor)));

    SessionPair other(client, gateway);
    EXPECT_THROW(other.dialler.prove("secret", Role::dialler), std::runtime_error);
    ASSERT_TRUE(other.shake_hands());
    EXPECT_FALSE(other.acceptor.verify("secret", Role::dialler, proof));
}

} // namespace
} // namespace trunkline::tls
