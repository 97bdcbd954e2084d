#include "nic/uring/stream.hh"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <algorithm>
#include <random>

namespace trunkline::nic::uring {
namespace {

using namespace std::chrono_literals;

class UringStream : public testing::Test, public Waker {
protected:
    UringStream() {
        std::array<int, 2> pair{};
        ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.data());
        const int small = 4096;
        ::setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
        peer = Descriptor(pair[1]);
        ring.enter_thread();
        stream.emplace(ring, Descriptor(pair[0]), Stream::Sizes{8 * kib, 64 * kib});
        stream->start(*this);
        std::ranges::generate(noise,
                              [random = std::mt19937(1)]() mutable { return std::byte(random()); });
    }
    ~UringStream() override {
        stream->close();
        poll_until([&] { return stream->is_released(); });
    }

    void wake() override {}

    void poll_until(auto condition) {
        const Time deadline = Clock::now() + 60s;
        while (!condition()) {
            ASSERT_LT(Clock::now(), deadline);
            ring.poll();
        }
    }

    IoUring ring;
    Descriptor peer;
    std::optional<Stream> stream;
    std::vector<std::byte> noise = std::vector<std::byte>(128 * kib);
};

TEST_F(UringStream, ResumesAfterABurstEmptiesItsBuffersWithoutSpinning) {
    ASSERT_EQ(::send(peer.get(), noise.data(), noise.size(), 0), std::ssize(noise));
    poll_until([&] { return stream->buffer_shortages() > 0; });
    for (int i = 0; i < 100; ++i) {
        EXPECT_EQ(ring.poll(), 0U);
    }
    EXPECT_EQ(stream->buffer_shortages(), 1U);

    std::vector<std::byte> received(noise.size());
    MutableBytes rest = received;
    poll_until([&] {
        rest = rest.subspan(stream->read(rest.first(std::min<std::size_t>(rest.size(), 777))));
        return rest.empty();
    });
    EXPECT_EQ(received, noise);
}

TEST_F(UringStream, FinishesAShortSendBeforeAnythingLater) {
    Bytes unwritten = noise;
    std::vector<std::byte> received;
    poll_until([&] {
        const std::size_t count = std::min({unwritten.size(), stream->writable(), 40 * kib});
        stream->write(unwritten.first(count));
        stream->flush();
        unwritten = unwritten.subspan(count);
        std::array<std::byte, 333> sip{};
        const ssize_t got = ::recv(peer.get(), sip.data(), sip.size(), 0);
        received.insert(received.end(), sip.begin(), sip.begin() + std::max<ssize_t>(got, 0));
        return received.size() == noise.size();
    });
    EXPECT_EQ(received, noise);
}

TEST_F(UringStream, KeepsItsBuffersUntilTheKernelHasLetGo) {
    stream->write(Bytes(noise).first(64 * kib));
    stream->flush();
    ring.poll();
    stream->close();
    EXPECT_FALSE(stream->is_released());
    poll_until([&] { return stream->is_released(); });
    EXPECT_EQ(::send(peer.get(), "x", 1, MSG_NOSIGNAL), -1);
}

TEST_F(UringStream, GivesTheLastBytesBeforeTheEnd) {
    ::send(peer.get(), "bye", 3, 0);
    peer = {};
    poll_until([&] { return !stream->end_reason().empty(); });
    std::array<std::byte, 8> last{};
    EXPECT_EQ(text_of(Bytes(last).first(stream->read(last))), "bye");
}

} // namespace
} // namespace trunkline::nic::uring
