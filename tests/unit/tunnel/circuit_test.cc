#include "services/tunnel/worker/circuit.hh"

#include "services/tunnel/worker/backlog.hh"

#include <gtest/gtest.h>

#include <deque>
#include <random>

namespace trunkline::gateway::tunnel {
namespace {

using namespace std::chrono_literals;

constexpr Circuit::Limits limits{8 * mib, segment_bytes_max, 10s, 5s, 60s};
constexpr std::size_t budget_bytes = 96 * mib;

/// A circuit, a socket that is two numbers, and the segments on their way from it.
struct Side {
    Side(End end, WindowBudget& budget) : circuit(end, limits, budget, {}) {}

    void speak() {
        while (true) {
            if (is_closed && unread == 0 && circuit.is_reading()) {
                circuit.on_socket_end();
            }
            const std::size_t count = std::min(unread, circuit.sendable());
            if (count == 0 && !circuit.has_news()) {
                return;
            }
            unread -= count;
            sent.push_back(circuit.take_segment(count));
        }
    }

    void hear(Side& other, std::size_t segments = SIZE_MAX) {
        for (; !other.sent.empty() && segments > 0; --segments, other.sent.pop_front()) {
            held += circuit.on_segment(other.sent.front()) ? other.sent.front().data_bytes : 0;
            write();
        }
    }

    void write() {
        if (const std::size_t count = circuit.ending() ? 0 : std::min(held, room)) {
            circuit.on_written(count);
            held -= count;
            room -= count;
            written += count;
        }
        was_shut_down |= circuit.take_shutdown();
    }

    Circuit circuit;
    std::size_t unread = 0;
    bool is_closed = false;
    std::size_t room = SIZE_MAX;
    std::size_t held = 0;
    std::size_t written = 0;
    bool was_shut_down = false;
    std::deque<SegmentHeader> sent;
};

struct Pair {
    explicit Pair(WindowBudget& budget) : near(End::near, budget), far(End::far, budget) {
        pass(0s);
    }

    void pass(Duration time, Path path = Path::routed) {
        now += time;
        near.circuit.on_tick(path, round_trip, now);
        far.circuit.on_tick(path, round_trip, now);
    }

    void round_trips(int count, Duration each = 1ms) {
        for (; count > 0; --count) {
            near.speak();
            far.hear(near);
            far.write();
            far.speak();
            near.hear(far);
            pass(each);
        }
    }

    Side near;
    Side far;
    Time now{};
    Duration round_trip = 50ms;
};

class Tunnelled : public testing::Test {
protected:
    WindowBudget budget{budget_bytes};
    Pair pair{budget};
    Side& near = pair.near;
    Side& far = pair.far;
};

TEST_F(Tunnelled, TheFarEndWaitsToBeSpokenTo) {
    far.unread = 100;
    far.circuit.reset(Ending::removed);
    far.speak();
    EXPECT_TRUE(far.sent.empty());
    EXPECT_FALSE(far.circuit.is_over());
    pair.round_trips(1);
    EXPECT_EQ(near.circuit.ending(), Ending::peer_reset);
    EXPECT_TRUE(near.circuit.is_over() && far.circuit.is_over());
}

TEST_F(Tunnelled, AnEndIsSettledOnceItHasDeliveredAllOrLongNothing) {
    const auto is_settled_after = [&](Duration time, std::uint64_t acknowledged, bool has_backlog) {
        pair.pass(time);
        far.circuit.on_delivery(acknowledged, has_backlog, pair.now);
        pair.round_trips(1);
        return near.circuit.is_peer_settled();
    };
    pair.round_trips(1);
    EXPECT_FALSE(is_settled_after(1h, 10, false)) << "more may come";
    EXPECT_FALSE(is_settled_after(1h, 10, true)) << "the backlog is new";
    EXPECT_FALSE(is_settled_after(1h, 11, true)) << "it is only slow";
    EXPECT_FALSE(is_settled_after(limits.stall / 2, 11, true));
    EXPECT_TRUE(is_settled_after(limits.stall / 2, 11, true));
    EXPECT_FALSE(is_settled_after(1s, 12, true)) << "it reads again";

    near.is_closed = true;
    pair.round_trips(1);
    EXPECT_FALSE(is_settled_after(1s, 13, true));
    EXPECT_FALSE(far.circuit.has_delivered_all());
    EXPECT_TRUE(is_settled_after(1s, 14, false));
    EXPECT_TRUE(far.circuit.has_delivered_all());
}

TEST_F(Tunnelled, AStalledSocketHoldsOneWindowAndItsCloseWaits) {
    near.unread = 20 * mib;
    near.is_closed = true;
    far.room = 0;
    far.unread = mib;
    pair.round_trips(50);
    EXPECT_EQ(far.held, far.circuit.window_bytes());
    EXPECT_LE(far.held, 256 * kib);
    EXPECT_EQ(near.written, mib);

    far.room = 20 * mib - 1;
    pair.round_trips(50);
    EXPECT_FALSE(far.was_shut_down);
    far.room = 1;
    pair.round_trips(1);
    EXPECT_TRUE(far.was_shut_down);
    EXPECT_FALSE(near.was_shut_down || near.circuit.ending() || far.circuit.ending());

    far.unread = mib;
    far.is_closed = true;
    pair.round_trips(10);
    EXPECT_EQ(near.written, 2 * mib);
    EXPECT_EQ(near.circuit.ending(), Ending::completed);
    EXPECT_EQ(far.circuit.ending(), Ending::completed);
    EXPECT_EQ(budget.free_bytes(), budget_bytes);
}

TEST_F(Tunnelled, AWindowFollowsTheRateAndIsGivenBackWhenIdle) {
    near.unread = SIZE_MAX;
    pair.round_trips(8, 50ms);
    EXPECT_EQ(far.circuit.window_bytes(), limits.window_bytes);

    for (int second = 0; second < 60; ++second) {
        far.room = 256 * kib;
        pair.round_trips(1, 1s);
    }
    EXPECT_LE(far.circuit.window_bytes(), 512 * kib);

    near.unread = 0;
    far.room = SIZE_MAX;
    pair.round_trips(5, 1s);
    EXPECT_LE(budget_bytes - budget.free_bytes(), 2 * window_bytes_min);
}

TEST_F(Tunnelled, AWindowFollowsItsRoute) {
    near.unread = SIZE_MAX;
    for (const auto& [round_trip, window] :
         {std::pair{0ms, mib}, {3ms, mib + 3'000'000}, {0ms, mib}}) {
        pair.round_trip = round_trip;
        pair.round_trips(10);
        EXPECT_EQ(far.circuit.window_bytes(), window);
    }
}

TEST_F(Tunnelled, WindowsThatStallWhenLargeLeaveRoomForTheNext) {
    std::deque<Pair> stalled;
    std::size_t held = 0;
    for (int count = 1; count <= 300; ++count) {
        Pair& next = stalled.emplace_back(budget);
        next.near.unread = SIZE_MAX;
        next.far.room = 30 * mib;
        next.round_trips(20);
        next.far.room = 0;
        next.round_trips(2);
        held += next.far.held;
        ASSERT_GE(next.far.held, count <= 20 ? mib / 2 : window_bytes_min / 2);
    }
    EXPECT_LE(held, budget_bytes + stalled.size() * window_bytes_min);
}

TEST_F(Tunnelled, AMissingSegmentResetsBothEndsThoughACloseFollows) {
    pair.round_trips(1);
    near.unread = 100;
    near.speak();
    near.sent.clear();
    near.is_closed = true;
    pair.round_trips(1);
    EXPECT_FALSE(far.was_shut_down);
    EXPECT_EQ(far.circuit.ending(), Ending::gap);
    EXPECT_EQ(near.circuit.ending(), Ending::peer_reset);
}

TEST_F(Tunnelled, AGapResetsOnlyWhatWasOpenBeforeIt) {
    near.circuit.on_gap();
    pair.round_trips(1);
    EXPECT_FALSE(near.circuit.ending());
    near.circuit.on_gap();
    EXPECT_EQ(near.circuit.ending(), Ending::gap);
}

TEST_F(Tunnelled, ItOutlastsAShortOutageButNotItsPeer) {
    pair.round_trips(1);
    pair.pass(limits.outage - 1ms, Path::cut);
    pair.pass(1s);
    pair.pass(limits.outage - 1ms, Path::cut);
    EXPECT_FALSE(near.circuit.ending());
    far.circuit.on_tick(Path::absent, {}, pair.now);
    pair.pass(1ms, Path::cut);
    EXPECT_EQ(near.circuit.ending(), Ending::outage);
    EXPECT_EQ(far.circuit.ending(), Ending::peer_lost);
}

TEST_F(Tunnelled, AnEndThatIsNeverSpokenToGivesUp) {
    pair.pass(limits.opening);
    EXPECT_EQ(far.circuit.ending(), Ending::unanswered);
    EXPECT_TRUE(far.circuit.is_over());
    EXPECT_EQ(budget.free_bytes(), budget_bytes);
}

TEST_F(Tunnelled, APeerCannotPassItsCreditOrItsClose) {
    EXPECT_FALSE(far.circuit.on_segment({.data_bytes = window_bytes_min + 1}));
    EXPECT_EQ(far.circuit.ending(), Ending::malformed);
    EXPECT_TRUE(near.circuit.on_segment({.flags = SegmentHeader::fin}));
    EXPECT_FALSE(near.circuit.on_segment({.number = 1, .data_bytes = 1}));
    EXPECT_FALSE(Pair(budget).far.circuit.on_segment({.returned = 1}));
    EXPECT_EQ(budget.free_bytes(), budget_bytes);
}

TEST(Circuit, AnyInterleavingDeliversAllAndReturnsTheBudget) {
    for (unsigned seed = 0; seed < 100; ++seed) {
        std::mt19937 random(seed);
        const std::size_t total = random() % (4 * mib);
        const std::size_t budgeted = random() % (32 * mib) * (seed % 2);
        WindowBudget budget(budgeted);
        Pair pair(budget);
        pair.round_trips(1);
        std::size_t offered[2] = {};
        for (int step = 0;
             step < 100'000 && !(pair.near.circuit.ending() && pair.far.circuit.ending()); ++step) {
            const unsigned which = random() % 2;
            Side& side = which == 0 ? pair.near : pair.far;
            const std::size_t more =
                std::min(random() % (mib >> random() % 20), total - offered[which]);
            side.unread += more;
            side.is_closed = (offered[which] += more) == total;
            side.room = random() % (mib >> random() % 20);
            side.hear(which == 0 ? pair.far : pair.near, random() % 4);
            side.write();
            side.speak();
            pair.pass(random() % 400 * 1ms);
        }
        for (const Side* side : {&pair.near, &pair.far}) {
            ASSERT_EQ(side->circuit.ending(), Ending::completed) << seed;
            ASSERT_EQ(side->written, total) << seed;
        }
        ASSERT_EQ(budget.free_bytes(), budgeted) << seed;
    }
}

TEST(Segment, SkipsLaterFieldsAndRefusesWhatIsCutShort) {
    const SegmentHeader header{.data_bytes = 4, .header_bytes = sizeof(SegmentHeader) + 3};
    const std::string body = std::string(text_of(object_bytes(header))) + "newdatapad";
    EXPECT_EQ(text_of(Segment::parse(bytes_of(body)).value().data), "data");
    for (std::size_t size = 0; size < body.size() - 3; ++size) {
        EXPECT_FALSE(Segment::parse(bytes_of(body).first(size))) << size;
    }
}

TEST(Backlog, KeepsOrderAndPinsNoBundleForAFewBytes) {
    BufferPool pool(8 * mib);
    dataplane::TenantQuota quota(pool, SIZE_MAX);
    Backlog backlog(std::pmr::get_default_resource());
    std::string pushed;
    for (std::size_t number = 0; number < 1000; ++number) {
        const std::string text(number == 500 ? 256 * kib : number % 97 + 1,
                               static_cast<char>(number));
        const BufferRef bundle = quota.charge(pool.allocate(256 * kib));
        store(bundle->extend(text.size()).data(), bytes_of(text));
        backlog.push(Slice::whole(bundle), quota);
        pushed += text;
    }
    EXPECT_LT(quota.held(), pushed.size() * 5 / 4);

    std::string popped;
    while (!backlog.empty()) {
        std::array<iovec, 1> parts;
        const iovec first = backlog.front(parts).front();
        const std::size_t count = std::min<std::size_t>(first.iov_len, 1000);
        popped.append(static_cast<const char*>(first.iov_base), count);
        backlog.pop(count);
    }
    EXPECT_TRUE(popped == pushed);
    EXPECT_EQ(quota.held(), 0U);
}

} // namespace
} // namespace trunkline::gateway::tunnel
