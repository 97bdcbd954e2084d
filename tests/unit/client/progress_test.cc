#include "tests/unit/client/real_gateway.hh"

#include <future>
#include <thread>

namespace trunkline::client {
namespace {

using namespace std::chrono_literals;

/// By workers, and by whether the subscriber has rings.
class SlowReader : public RealGateway,
                   public testing::WithParamInterface<std::tuple<unsigned, bool>> {
protected:
    static constexpr int burst_frames = 400'000;

    SlowReader() {
        kill();
        start({"-Dworkers=" + std::to_string(std::get<0>(GetParam())), "-Ddataplane_shards=1",
               "-Dsubscriber_buffer_bytes=1MiB", "-Dsubscriber_stall_ms=1000",
               "-Dstore_bytes=16MiB"});
        Options own = options();
        own.shared_memory = std::get<1>(GetParam());
        subscriber.emplace(own).subscribe("t");
        burst_began = Clock::now();
        burst = std::async(std::launch::async, [this] {
            Client publisher(options());
            for (int number = 0; number < burst_frames; ++number) {
                publisher.publish("t", body_of(number), {.more = true});
            }
            publisher.flush();
        });
    }

    ~SlowReader() override { subscriber.reset(); }

    static std::string body_of(int number) { return std::to_string(number).append(94, ' '); }

    void expect_told_why() {
        const std::optional<Event> event = subscriber->receive(60s);
        ASSERT_TRUE(event && std::holds_alternative<Gap>(*event));
        EXPECT_EQ(std::get<Gap>(*event).cause, GapCause::reconnected);
        EXPECT_NE(std::get<Gap>(*event).reason.find("subscriber_stall_ms"), std::string::npos);
    }

    Time burst_began;
    std::future<void> burst;
    std::optional<Client> subscriber;
};

INSTANTIATE_TEST_SUITE_P(OnRingsAndSockets, SlowReader,
                         testing::Combine(testing::Values(1U, 2U), testing::Bool()));

TEST_P(SlowReader, OneThatTakes50MsForEachFrameGetsThemAll) {
    for (int number = 0; number < burst_frames; ++number) {
        const std::optional<Event> event = subscriber->receive(60s);
        ASSERT_TRUE(event && std::holds_alternative<Message>(*event)) << number;
        ASSERT_EQ(std::get<Message>(*event).text(), body_of(number));
        if (number < 40) {
            std::this_thread::sleep_for(50ms); // Its work, for twice subscriber_stall_ms in all.
        }
    }
    burst.get();
}

TEST_P(SlowReader, OneThatHasStoppedAndFilledItsShareLearnsWhyAheadOfItsBacklog) {
    ASSERT_TRUE(subscriber->receive(60s));
    burst.get();
    expect_told_why();
}

TEST_P(SlowReader, OneThatNeverReadHasAllOfItsTimeAndLearnsWhyToo) {
    burst.get();
    EXPECT_GE(Clock::now() - burst_began, 1s);
    expect_told_why();
}

} // namespace
} // namespace trunkline::client
