// Seeded schedules of faults, against the promises in docs/delivery.md.

#include "tests/sim/world.hh"

#include <gtest/gtest.h>

#include <iostream>
#include <random>
#include <set>

namespace trunkline::sim {
namespace {

/// A ring with chords. In a gentle schedule one thing is broken at a time, so there is always a way
/// round; in a harsh one anything goes.
class Schedule {
public:
    explicit Schedule(std::uint64_t seed) : world_(seed), is_harsh_(seed % 2 == 0) {}

    void run() {
        build();
        ASSERT_TRUE(world_.run_until([&] { return world_.is_converged(); }, 10s));
        for (Site& site : world_.sites) {
            subscribe(site);
        }
        ASSERT_TRUE(world_.run_until([&] { return world_.is_converged(); }, 5s));
        std::ranges::for_each(world_.sites, [&](Site& site) { publish(site); });
        first_ledgers_ = world_.ledgers.size();
        for (const Time end = world_.now() + 8s; world_.now() < end;) {
            const Duration length = world_.between(50ms, 4s);
            break_something(length);
            trouble_someone();
            world_.run_for(is_harsh_ ? world_.between(0ms, 1s) : length + 10ms);
            ASSERT_TRUE(is_harsh_ || world_.run_until([&] { return is_whole(); }, 15s));
        }
        for (Site& site : world_.sites) {
            std::ranges::for_each(site.sinks, &Sink::resume);
        }
        world_.run_for(4s);
        ASSERT_TRUE(world_.run_until([&] { return is_whole(); }, 15s));
        const Time whole_at = world_.now();
        ASSERT_TRUE(world_.run_until([&] { return has_caught_up_with(whole_at); }, 15s));
        world_.run_for(2s);
        healed_at_ = world_.now();
        world_.run_for(500ms);
        ASSERT_TRUE(world_.drain()) << "a flush never returned";
        world_.run_for(2s);
        for (Site& site : world_.sites) {
            SCOPED_TRACE(site->name());
            check(site);
        }
    }

private:
    void build() {
        world_.config.net_source_routing = world_.pick(4) > 0;
        world_.config.net_cost_routing = world_.pick(4) > 0;
        world_.config.dataplane_session_wait = is_harsh_ && world_.pick(3) == 0 ? 1s : 60s;
        world_.config.flow_window_bytes = world_.pick(2) == 0 ? mib : 4 * mib;
        world_.config.subscriber_buffer_bytes = 64 * kib;
        const std::size_t count = 3 + world_.pick(4);
        for (std::size_t i = 0; i < count; ++i) {
            world_.config.workers = 1 + world_.pick(2);
            world_.config.dataplane_shards = 1 + world_.pick(3);
            world_.add_site(i == 0 ? "global" : "r" + std::to_string(i));
        }
        for (std::size_t a = 0; a < count; ++a) {
            for (std::size_t b = a + 1; b < count; ++b) {
                if (b == a + 1 || b - a == count - 1 || world_.pick(4) == 0) {
                    cables_.push_back(&world_.link(world_.sites[a], world_.sites[b],
                                                   {.rtt = world_.between(1ms, 80ms)}));
                }
            }
        }
    }

    bool is_whole() const {
        std::size_t ends = 0;
        for (const Site& site : world_.sites) {
            if (!site.gateway) {
                return false;
            }
            for (const auto& [run, edge] : site->mesh().edges().all()) {
                ends += edge.carries_data() ? 1 : 0;
            }
        }
        return ends == 2 * cables_.size() && world_.is_converged();
    }

    // A lane that heavy loss has slowed can hold seconds of backlog. That outlasts the shortest
    // dataplane_session_wait_sec, so the origins behind it rightly go on shedding.
    bool has_caught_up_with(Time time) const {
        return std::ranges::all_of(world_.ledgers, [time](const Ledger& ledger) {
            const auto since = std::ranges::lower_bound(ledger.published_at, time);
            return ledger.has_crashed ||
                   std::count(ledger.is_confirmed.begin() + (since - ledger.published_at.begin()),
                              ledger.is_confirmed.end(), true) > 0;
        });
    }

    void publish(Site& site) {
        Traffic traffic{.sizes = {8, 200, 3000, 60}, .spacing = world_.between(10ms, 40ms)};
        if (world_.pick(4) == 0) {
            traffic.sizes.resize(100, 100);
            traffic.sizes.push_back(400 * kib);
        }
        world_.publish(site, traffic);
        world_.publish(
            site, {.topic = "troubled", .sizes = {4000}, .spacing = world_.between(40ms, 80ms)});
    }

    /// In this order: one that is checked, one for a topic that nobody publishes, and a troubled
    /// one.
    void subscribe(Site& site) {
        for (const char* topic : {"t", "quiet", "troubled"}) {
            world_.subscribe(site, {.topic = topic});
        }
    }

    /// It stops reading, reads on, or subscribes again.
    void trouble_someone() {
        Site& site = world_.sites[world_.pick(world_.sites.size())];
        if (site.sinks.empty()) {
            return;
        }
        Sink& sink = site.sinks.back();
        if (world_.pick(2) == 0) {
            check_run(sink);
            site.sinks.pop_back();
            world_.subscribe(site, {.topic = "troubled", .time_per_frame = world_.pick(2) * 5ms});
        } else if (!std::exchange(sink.is_reading, false)) {
            sink.resume();
        }
    }

    static void check_run(const Sink& sink) {
        EXPECT_EQ(sink.faults, std::vector<std::string>{});
        EXPECT_TRUE(World::holes(sink) == 0 || !sink.gaps.empty())
            << "its run was broken in silence";
    }

    template <typename Value>
    void set_for(Duration length, Value& setting, Value value) {
        setting = value;
        world_.network().at(world_.now() + length, [&setting] { setting = {}; });
    }

    void break_something(Duration length) {
        Cable& cable = *cables_[world_.pick(cables_.size())];
        Site& site = world_.sites[world_.pick(world_.sites.size())];
        const std::size_t kind = world_.pick(7);
        if (kind == 0) {
            cable.rtt = world_.between(1ms, 200ms);
        } else if (kind == 1) {
            set_for(length, cable.loss, 0.01 * static_cast<double>(1 + world_.pick(10)));
        } else if (kind == 2) {
            set_for(length, cable.drops_lanes, true);
        } else if (kind == 3 && site.gateway) {
            site->pause_until(world_.now() + (is_harsh_ ? length : std::min<Duration>(length, 1s)));
        } else if (kind == 4 && site.gateway) {
            crash(site, length);
        } else {
            for (std::size_t cuts = is_harsh_ ? 1 + world_.pick(4) : 1; cuts > 0; --cuts) {
                set_for(length, cables_[world_.pick(cables_.size())]->is_dark, true);
            }
        }
    }

    void crash(Site& site, Duration length) {
        EXPECT_EQ(site.sinks.front().faults, std::vector<std::string>{});
        restarted_.insert(&site);
        world_.crash(site, world_.pick(2) == 0);
        world_.network().at(world_.now() + length, [this, &site] {
            world_.start(site);
            subscribe(site);
            publish(site);
        });
    }

    void check(Site& site) {
        const Sink& sink = site.sinks.front();
        EXPECT_EQ(sink.faults, std::vector<std::string>{});
        EXPECT_TRUE(std::next(site.sinks.begin())->gaps.empty()) << "a bystander was told of a gap";
        check_run(site.sinks.back());
        for (std::uint32_t index = 0; index < world_.ledgers.size(); ++index) {
            if (world_.ledgers[index].topic != sink.topic) {
                continue;
            }
            SCOPED_TRACE("from " + world_.ledgers[index].gateway);
            // Gateways that have just started cannot know of each other's subscriptions.
            check(sink, index, index < first_ledgers_ && !restarted_.contains(&site));
        }
        EXPECT_EQ(site->sum([](const dataplane::Context& worker) {
            return worker.memory.published.used_bytes();
        }),
                  0U);
    }

    void check(const Sink& sink, std::uint32_t index, bool knew_from_the_start) {
        const Ledger& ledger = world_.ledgers[index];
        std::size_t missing = 0;
        std::size_t missing_but_confirmed = 0;
        std::vector<bool> has_key_begun(Traffic{}.keys, knew_from_the_start);
        for (std::size_t number = 0; number < ledger.published_at.size(); ++number) {
            const std::size_t key = number % has_key_begun.size();
            const bool has_begun = has_key_begun[key] =
                has_key_begun[key] || sink.has(index, number);
            if (!sink.has(index, number)) {
                ASSERT_LT(ledger.published_at[number], healed_at_)
                    << "the subscription was not repaired";
                missing += has_begun ? 1 : 0;
                missing_but_confirmed += has_begun && ledger.is_confirmed[number] ? 1 : 0;
            }
        }
        std::size_t told = 0;
        bool was_told_of_loss = false;
        for (const dataplane::Gap& gap : sink.gaps) {
            told += gap.origin.view() == ledger.gateway ? gap.frames : 0;
            was_told_of_loss |=
                gap.origin.view() == ledger.gateway && gap.cause == wire::GapCause::origin_lost;
        }
        EXPECT_TRUE(missing <= told || (was_told_of_loss && ledger.has_crashed))
            << missing << " frames were lost in silence";
        EXPECT_EQ(missing_but_confirmed, 0U) << "a flush lied";
        if (!is_harsh_ && !ledger.has_crashed) {
            EXPECT_EQ(missing, 0U) << "there was a way round";
        }
    }

    World world_;
    bool is_harsh_;
    std::vector<Cable*> cables_;
    std::set<const Site*> restarted_;
    std::size_t first_ledgers_ = 0;
    Time healed_at_{};
};

TEST(Faults, SeededSchedulesKeepThePromises) {
    const char* text = std::getenv("TRUNKLINE_SCHEDULES");
    const std::uint64_t end = World::first_seed() + (text != nullptr ? std::stoull(text) : 30);
    for (std::uint64_t seed = World::first_seed(); seed < end && !HasFailure(); ++seed) {
        Schedule(seed).run();
    }
}

// In this one, old advertisements make a route to a dead run while the live one has none.
TEST(Faults, ADeadRunDoesNotEndItsSuccessor) {
    Schedule(5092).run();
}

// In these, a destination counts the origin as long gone in the middle of a large frame.
TEST(Faults, AnOutageDoesNotCostAFrameThatHasPartlyArrived) {
    Schedule(5116).run();
    Schedule(5268).run();
}

// In this one, a busy link's RTT grows from 4 to 23 ms.
TEST(Faults, ALinkThatHasGrownLongerCatchesUp) {
    Schedule(6174).run();
}

// The promises hold for every seed, so each run tries one more.
TEST(Faults, AFreshScheduleKeepsThePromises) {
    const bool is_replay = std::getenv("TRUNKLINE_TEST_SEED") != nullptr;
    const std::uint64_t seed = is_replay ? World::first_seed() : std::random_device()();
    // Flushed first, so that a crash or a hang cannot lose it.
    std::cout << "The simulator's fresh seed: TRUNKLINE_TEST_SEED=" << seed << '\n' << std::flush;
    Schedule(seed).run();
}

} // namespace
} // namespace trunkline::sim
