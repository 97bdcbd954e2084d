#include "dataplane/forward/flow_receiver.hh"
#include "dataplane/forward/flow_sender.hh"

#include <gtest/gtest.h>

#include <deque>
#include <numeric>
#include <random>

namespace trunkline::dataplane {
namespace {

using namespace std::chrono_literals;

/// The two ends of a flow, joined by a path that keeps order and loses what it is told to.
struct Flow {
    explicit Flow(CreditPool& credit, std::uint32_t seed = 1)
        : receiver(credit, 32 * mib, drops, std::pmr::get_default_resource()), random(seed) {}

    void publish(std::size_t body_bytes, bool is_twin = false) {
        const wire::FrameFields fields{.topic = "t", .key_hash = published++};
        BufferRef frame =
            pool.allocate_chain(fields.head_bytes() + body_bytes, wire::payload_bytes_max);
        fields.write_head(frame->data, body_bytes);
        sender.push(*Batch::of(std::move(frame)),
                    {.ordinal = 1, .sealed_at = now, .is_twin = is_twin}, now);
    }

    bool is_lost() { return std::bernoulli_distribution(loss)(random); }

    void send_on(std::size_t path) {
        while (const auto departure = sender.peek(now, path)) {
            sender.commit(*departure, now);
            resends += departure->is_resend ? 1 : 0;
            if (is_lost() || path == dead_path) {
                continue;
            }
            const Bytes payload = departure->payload.bytes;
            if (departure->kind == wire::BundleKind::probe) {
                receiver.on_probe(departure->fields, now);
            } else {
                receiver.on_data(departure->fields, departure->flags,
                                 payload.empty() ? nullptr : pool.copy_of(payload), now,
                                 departure->losses.empty() ? nullptr
                                                           : pool.copy_of(departure->losses));
            }
        }
    }

    void round_trip() {
        now += 10ms;
        for (std::size_t path = 0; path < paths; ++path) {
            send_on(path);
        }
        for (; is_reading && receiver.front() != nullptr; receiver.pop()) {
            const FlowReceiver::Ready& ready = *receiver.front();
            seen.push_back(ready.frames_missed > 0 ? -static_cast<int>(ready.frames_missed)
                                                   : ready.batch.first().key_hash());
        }
        receiver.on_tick(now);
        const auto due = receiver.acks_due();
        for (std::size_t path = 0; path < paths; ++path) {
            if (due[path]) {
                acks.push_back(receiver.take_ack(path));
            }
        }
        // Those of a spare may be overtaken.
        std::erase_if(acks, [this](const wire::AckFields& ack) {
            const bool is_there = ack.path == 0 || random() % 3 == 0;
            EXPECT_TRUE(!is_there || is_lost() || ack.path == dead_path ||
                        sender.on_ack(ack, now) != FlowSender::Verdict::implausible);
            return is_there;
        });
    }

    void settle() {
        for (int i = 0; i < 100000 && (i < 2 || !sender.is_empty()); ++i) {
            round_trip();
        }
        ASSERT_TRUE(sender.is_empty());
    }

    std::vector<int> all_published() const {
        std::vector<int> all(published);
        std::iota(all.begin(), all.end(), 0);
        return all;
    }

    Time now{1h};
    BufferPool pool{512 * mib};
    CounterSet<BundleDrop> drops;
    FlowSender sender{now, std::pmr::get_default_resource()};
    FlowReceiver receiver;
    std::mt19937 random;
    std::vector<wire::AckFields> acks;
    std::size_t paths = 1;
    std::size_t dead_path = wire::paths_max;
    double loss = 0;
    bool is_reading = true;
    int published = 0;
    int resends = 0;
    std::vector<int> seen; // Frames by number, and gaps as minus their size.
};

constexpr std::size_t memory_bytes = 384 * mib;

TEST(Flow, DeliversOnceAndInOrderThroughLossAndPathChanges) {
    for (std::uint32_t seed = 0; seed < 40; ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        CreditPool credit(memory_bytes);
        Flow flow(credit, seed);
        flow.loss = 0.01 * seed;
        for (int i = 0; i < 200; ++i) {
            flow.publish(flow.random() % mib >> flow.random() % 16);
            if (flow.random() % 4 == 0) {
                flow.round_trip();
            }
            if (flow.random() % 50 == 0) {
                flow.sender.on_path_change({.has_relays = flow.random() % 2 == 0});
            }
        }
        flow.settle();
        EXPECT_EQ(flow.seen, flow.all_published());
        EXPECT_TRUE(seed > 0 || flow.drops[BundleDrop::no_credit].get() == 0);
    }
}

TEST(Flow, DeliversOnceAndInOrderWhileAnyOfItsPathsLives) {
    for (std::uint32_t seed = 0; seed < 30; ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        CreditPool credit(memory_bytes);
        Flow flow(credit, seed);
        flow.paths = 2 + seed % 2;
        flow.loss = 0.01 * seed;
        for (int i = 0; i < 200; ++i) {
            flow.publish(flow.random() % mib >> flow.random() % 16, flow.random() % 8 == 0);
            if (flow.random() % 2 == 0) {
                flow.round_trip();
            }
            if (flow.random() % 20 == 0) {
                flow.dead_path = flow.random() % flow.paths;
                flow.sender.on_path_change({.has_relays = flow.random() % 2 == 0},
                                           flow.random() % flow.paths);
            }
        }
        flow.settle();
        EXPECT_EQ(flow.seen, flow.all_published());
    }
}

TEST(Flow, AFrameCountsAsTooLateOnlyOnAPathThatStaysSlow) {
    TransitMeter meter;
    Time now{1h};
    const auto sample = [&](Duration transit, Duration length) {
        for (const Time end = now + length; now < end;) {
            meter.on_arrival(transit, now += 10ms);
        }
    };
    sample(20ms, 5s);
    now += 1s;
    sample(1s, 500ms);
    EXPECT_EQ(meter.least(now), 20ms);
    sample(3s, 2s);
    EXPECT_EQ(meter.least(now), 3s);
    EXPECT_EQ(meter.least(now + 1h), 0ms);
    sample(20ms, 10ms);
    EXPECT_EQ(meter.least(now), 20ms);
}

TEST(Flow, ResendsOnlyWhatWasLost) {
    CreditPool credit(memory_bytes);
    Flow flow(credit);
    for (int i = 0; i < 20; ++i) {
        flow.publish(100);
        flow.loss = i == 5 || i == 19 ? 1 : 0;
        flow.round_trip();
    }
    flow.loss = 0;
    flow.settle();
    EXPECT_EQ(flow.seen, flow.all_published());
    EXPECT_EQ(flow.resends, 2);
}

TEST(Flow, CreditStopsTheOriginWhileNobodyReadsAndGoesBackWhenIdle) {
    CreditPool credit(memory_bytes);
    Flow flow(credit);
    flow.is_reading = false;
    for (int i = 0; i < 400; ++i) {
        flow.publish(200 * kib);
        flow.round_trip();
        ASSERT_LE(credit.leased(), 32 * mib);
    }
    EXPECT_GT(flow.sender.memory_bytes(), 40 * mib);
    flow.is_reading = true;
    flow.settle();
    EXPECT_EQ(flow.seen, flow.all_published());
    EXPECT_EQ(flow.resends, 0);

    flow.now += 3 * credit_lifetime;
    flow.round_trip();
    EXPECT_EQ(credit.leased(), 0U);
}

TEST(Flow, LargestFramesTakeTurnsWithTheReserve) {
    CreditPool credit(memory_bytes);
    std::deque<Flow> flows;
    for (int i = 0; i < 4; ++i) {
        flows.emplace_back(credit, i).publish(wire::body_bytes_max);
        flows.back().loss = 0.02;
    }
    for (int i = 0; i < 1000; ++i) {
        for (Flow& flow : flows) {
            flow.round_trip();
            ASSERT_LT(credit.leased(), memory_bytes / 2);
        }
    }
    for (const Flow& flow : flows) {
        EXPECT_EQ(flow.seen, std::vector{0});
    }
}

TEST(Flow, ATenantThatReadsNothingLeavesCreditForTheNext) {
    CreditPool credit(memory_bytes);
    std::deque<CreditPool::Lease> stuck;
    for (int i = 0; i < 100; ++i) {
        stuck.emplace_back(credit, 1).grow(32 * mib);
    }
    CreditPool::Lease other(credit, 2);
    EXPECT_GT(other.grow(other.fair_share()), 16 * mib);
}

TEST(Flow, ShedAndAbandonedFramesBecomeGapsInTheirPlace) {
    CreditPool credit(memory_bytes);
    Flow flow(credit);
    flow.publish(10);
    Losses five(std::pmr::get_default_resource());
    five.blame(1, five.frames = 5, wire::GapCause::shed);
    flow.sender.skip(five);
    flow.publish(10);
    flow.settle();
    flow.publish(2 * mib);
    flow.publish(10);
    flow.loss = 0.5;
    flow.round_trip();
    EXPECT_EQ(flow.sender.abandon(), 2U);
    flow.loss = 0;
    flow.settle();
    EXPECT_EQ(flow.seen, (std::vector{0, -5, 1, -2}));
}

TEST(Flow, RefusesAnAcknowledgementOfWhatWasNeverSent) {
    CreditPool credit(memory_bytes);
    Flow flow(credit);
    flow.publish(10);
    EXPECT_EQ(flow.sender.on_ack({.serial = 1, .next = UINT64_MAX}, flow.now),
              FlowSender::Verdict::implausible);
    EXPECT_FALSE(flow.sender.is_empty());
}

TEST(Flow, MalformedFramesAreCountedAndBecomeAGap) {
    CreditPool credit(memory_bytes);
    Flow flow(credit);
    flow.sender.push({.buffer = flow.pool.copy_of(bytes_of("not a frame")), .frames = 3}, {},
                     flow.now);
    flow.publish(10);
    flow.settle();
    EXPECT_EQ(flow.seen, (std::vector{-3, 0}));
    EXPECT_EQ(flow.drops[BundleDrop::malformed].get(), 1U);
}

} // namespace
} // namespace trunkline::dataplane
