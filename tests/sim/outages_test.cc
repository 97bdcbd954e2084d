// The store: outages, power cuts and disks that fail.

#include "tests/sim/world.hh"

#include <gtest/gtest.h>

#include <set>

namespace trunkline::sim {
namespace {

constexpr auto stored = wire::FlushLevel::stored;

std::uint64_t frames_held_at(const Site& site) {
    std::uint64_t frames = 0;
    for (const storage::Summary::Held& held : site->store_summary().held) {
        frames += held.frames;
    }
    return frames;
}

/// Two or three gateways in a line. Each publishes, and each has a durable subscription.
class DiskSchedule {
public:
    DiskSchedule(std::uint64_t seed, bool ignores_syncs)
        : world_(seed), flips_bits_(seed % 4 == 0 && !ignores_syncs),
          ignores_syncs_(ignores_syncs) {}

    /// Returns the promises that were broken.
    std::vector<std::string> run() {
        build();
        expect(world_.run_until([&] { return world_.is_converged(); }, 10s), "no mesh");
        std::ranges::for_each(world_.sites, [&](Site& site) { subscribe(site); });
        expect(world_.run_until([&] { return world_.is_converged(); }, 10s), "no subscription");
        std::ranges::for_each(world_.sites, [&](Site& site) { publish(site); });
        for (const Time end = world_.now() + 12s; world_.now() < end;) {
            break_something(world_.between(100ms, 6s));
            world_.run_for(world_.between(0ms, 1500ms));
        }
        world_.run_for(7s);
        expect(world_.run_until([&] { return world_.is_converged(); }, 20s), "it did not heal");
        expect(world_.drain(), "a flush never returned");
        expect(world_.run_until([&] { return std::ranges::all_of(world_.sites, is_empty); }, 30s),
               "frames stayed in a store");
        std::ranges::for_each(world_.sites, [&](Site& site) { check(site); });
        return broken_;
    }

private:
    /// What a site's readers have had between them.
    struct History {
        std::map<std::uint32_t, Sink::Receipts> receipts;
        std::uint64_t frames_told_damaged = 0;
        bool has_disk_failed = false; // It may then not know that it had a reader.
    };

    static bool is_empty(const Site& site) { return frames_held_at(site) == 0; }
    void expect(bool holds, const std::string& fault) {
        if (!holds) {
            broken_.push_back(fault);
        }
    }

    void build() {
        world_.config.dataplane_session_wait = world_.pick(2) == 0 ? 1s : 30s;
        world_.config.store_bytes = world_.pick(2) == 0 ? 8 * mib : 1024 * mib;
        for (std::size_t count = 2 + world_.pick(2), i = 0; i < count; ++i) {
            world_.config.workers = 1 + world_.pick(2);
            world_.config.dataplane_shards = 1 + world_.pick(3);
            Site& site = world_.add_site("r" + std::to_string(i));
            site.disk->ignores_syncs = ignores_syncs_;
            if (i > 0) {
                cables_.push_back(
                    &world_.link(world_.sites[i - 1], site, {.rtt = world_.between(1ms, 80ms)}));
            }
        }
    }

    void publish(Site& site) {
        Traffic traffic{
            .sizes = {8, 200, 3000, 60}, .spacing = world_.between(10ms, 40ms), .level = stored};
        if (world_.pick(4) == 0) {
            traffic.sizes.resize(200, 100);
            traffic.sizes.push_back(300 * kib);
        }
        world_.publish(site, traffic);
    }

    void subscribe(Site& site) {
        Sink& sink = world_.subscribe(site, {.durable_name = "d"});
        sink.follow(histories_[&site].receipts);
        sink.expects_marks = !histories_[&site].has_disk_failed;
    }

    void unsubscribe(Site& site) {
        for (const Sink& sink : site.sinks) {
            History& history = histories_[&site];
            history.receipts = sink.by_ledger;
            broken_.insert(broken_.end(), sink.faults.begin(), sink.faults.end());
            for (const dataplane::Gap& gap : sink.gaps) {
                history.frames_told_damaged +=
                    gap.cause == wire::GapCause::damaged ? gap.frames : 0;
            }
        }
        site.sinks.clear();
    }

    void break_something(Duration length) {
        Site& site = world_.sites[world_.pick(world_.sites.size())];
        const std::size_t kind = site.gateway ? world_.pick(10) : 0;
        if (kind < 3) {
            world_.darken(*cables_[world_.pick(cables_.size())], length);
        } else if (kind < 6) {
            unsubscribe(site);
            world_.crash(site, world_.pick(3) == 0);
            world_.later(length / 2, [this, &site] { restart(site); });
        } else if (kind == 6) {
            unsubscribe(site);
            world_.later(length, [this, &site] {
                if (site.gateway && site.sinks.empty()) {
                    subscribe(site);
                }
            });
        } else if (kind == 7) {
            site.disk->is_full = true;
            world_.later(length, [&site] { site.disk->is_full = false; });
        } else if (kind == 8) {
            site.disk->syncs_to_fail = 1 + world_.pick(2);
        } else {
            site->stall_store_until(world_.now() + length / 3);
        }
        histories_[&site].has_disk_failed |= kind == 7 || kind == 8;
        if (flips_bits_ && world_.pick(2) == 0) {
            has_damage_ |= site.disk->flip_a_bit();
        }
    }

    void restart(Site& site) {
        site.disk->syncs_to_fail = 0;
        world_.start(site);
        subscribe(site);
        publish(site);
    }

    void check(Site& site) {
        unsubscribe(site);
        const History& history = histories_[&site];
        std::uint64_t missing = 0;
        for (std::uint32_t index = 0; index < world_.ledgers.size(); ++index) {
            const std::vector<bool>& confirmed = world_.ledgers[index].is_confirmed;
            std::vector<bool> has = history.receipts.contains(index)
                                        ? history.receipts.at(index).has
                                        : std::vector<bool>();
            has.resize(confirmed.size());
            for (std::size_t number = 0; number < confirmed.size(); ++number) {
                const bool is_owed = confirmed[number] || !world_.ledgers[index].has_crashed;
                missing += is_owed && !has[number] ? 1 : 0;
            }
        }
        expect(missing <= (has_damage_ ? history.frames_told_damaged : 0),
               site->name() + " lacks " + std::to_string(missing) +
                   " confirmed frames, and was told of " +
                   std::to_string(history.frames_told_damaged));
    }

    World world_;
    bool flips_bits_;
    bool ignores_syncs_;
    bool has_damage_ = false;
    std::vector<Cable*> cables_;
    std::map<const Site*, History> histories_;
    std::vector<std::string> broken_;
};

TEST(Disks, NoConfirmedFrameIsLostUnlessItIsDamagedAndTold) {
    const char* text = std::getenv("TRUNKLINE_SCHEDULES");
    const std::uint64_t end = World::first_seed() + (text != nullptr ? std::stoull(text) : 40);
    for (std::uint64_t seed = World::first_seed(); seed < end; ++seed) {
        const std::vector<std::string> broken = DiskSchedule(seed, false).run();
        EXPECT_TRUE(broken.empty()) << "TRUNKLINE_TEST_SEED=" << seed << ": " << broken.front();
    }
}

TEST(Disks, WithoutTheSyncFramesAreLost) {
    bool has_lost = false;
    for (std::uint64_t seed = 1; seed <= 20 && !has_lost; ++seed) {
        has_lost =
            std::ranges::any_of(DiskSchedule(seed, true).run(), [](const std::string& fault) {
                return fault.find("confirmed frames") != fault.npos;
            });
    }
    EXPECT_TRUE(has_lost);
}

class Outages : public testing::Test {
protected:
    void start() {
        west = &world.add_site("west");
        east = &world.add_site("east");
        cable = &world.link(*west, *east, {});
        converge();
    }
    void converge() {
        ASSERT_TRUE(world.run_until([&] { return world.is_converged(); }, 10s));
    }
    Sink& subscribe(Site& site, const Wish& wish = {}) {
        Sink& sink = world.subscribe(site, wish);
        converge();
        return sink;
    }
    bool catches_up(const Sink& sink, Duration limit = 60s) {
        return world.drain(limit) &&
               world.run_until([&] { return world.missing(sink) == 0; }, limit);
    }

    World world;
    Site* west = nullptr;
    Site* east = nullptr;
    Cable* cable = nullptr;
};

TEST_F(Outages, AHealthyPathWritesNoFrame) {
    start();
    const Sink& sink = subscribe(*east);
    world.publish(*west, {.level = stored});
    world.run_for(2s);
    ASSERT_TRUE(catches_up(sink));
    EXPECT_EQ(west->disk->used_bytes() + east->disk->used_bytes(), 0U);
}

TEST_F(Outages, TwoMinutesLoseNothingAndConfirmNothingFalsely) {
    start();
    const Sink& sink = subscribe(*east);
    const Source& source = world.publish(*west, {.spacing = 100ms});
    world.run_for(1s);
    cable->is_dark = true;
    world.run_for(2min);
    EXPECT_GE(source.ledger().published_at.size(), 1200U);
    EXPECT_LE(std::ranges::count(source.ledger().is_confirmed, true), 11);
    cable->is_dark = false;
    ASSERT_TRUE(catches_up(sink));
    EXPECT_TRUE(sink.faults.empty() && sink.gaps.empty());
    EXPECT_TRUE(world.run_until([&] { return west->disk->used_bytes() == 0; }, 10s));
}

TEST_F(Outages, CatchingUpEndsAndStarvesNoOtherTopic) {
    start();
    const Sink& behind = subscribe(*east);
    const Sink& live = subscribe(*east, {.topic = "live"});
    world.publish(*west, {.sizes = {16000}, .spacing = 4ms});
    cable->is_dark = true;
    world.run_for(20s);
    cable->is_dark = false;
    converge();
    world.publish(*west, {.topic = "live", .spacing = 10ms});
    world.run_for(2s);
    EXPECT_GT(frames_held_at(*west), 1000U);
    EXPECT_TRUE(world.run_until([&] { return frames_held_at(*west) == 0; }, 30s));
    ASSERT_TRUE(catches_up(behind) && catches_up(live));
    EXPECT_LT(world.longest_delay(live), 500ms);
    EXPECT_TRUE(behind.faults.empty() && behind.gaps.empty() && live.faults.empty());
}

TEST_F(Outages, ASlowSyncDelaysNoOtherTopicOfItsShard) {
    start();
    const Sink& durable = subscribe(*east, {.durable_name = "d"});
    const Sink& other = subscribe(*east, {.topic = "other"});
    world.publish(*west, {.sizes = {16000}, .spacing = 4ms});
    world.publish(*west, {.topic = "other", .spacing = 10ms});
    world.run_for(500ms);
    (*east)->stall_store_until(world.now() + 2s);
    world.run_for(1900ms);
    EXPECT_LT(world.longest_delay(other), 50ms);
    EXPECT_LT(world.missing(other), 5U);
    ASSERT_TRUE(catches_up(durable) && catches_up(other));
    EXPECT_GT(world.longest_delay(durable), 1900ms);
}

TEST_F(Outages, AFullShareIsAGapForAPlainSubscriptionAndSlowsNobody) {
    world.config.store_bytes = 8 * mib;
    start();
    const Sink& sink = subscribe(*east);
    const Sink& near = subscribe(*west);
    const Source& source =
        world.publish(*west, {.sizes = {16000}, .spacing = 10ms, .level = stored});
    cable->is_dark = true;
    world.run_for(20s);
    EXPECT_GT(near.frames(), 1700U);
    EXPECT_LE(west->disk->used_bytes(), 8 * mib);
    cable->is_dark = false;
    converge();
    world.run_for(5s);
    ASSERT_TRUE(world.drain());
    std::uint64_t told = 0;
    for (const dataplane::Gap& gap : sink.gaps) {
        told += gap.frames;
    }
    EXPECT_GT(told, 1000U);
    EXPECT_EQ(world.missing(sink), told);
    for (std::size_t number = 0; number < source.ledger().is_confirmed.size(); ++number) {
        ASSERT_TRUE(sink.has(0, number) || !source.ledger().is_confirmed[number]) << number;
    }
}

TEST_F(Outages, AFullDurableSubscriptionSlowsOnlyItsOwnPublishersAndLosesNothing) {
    world.config.store_bytes = 32 * mib;
    start();
    Sink& sink = subscribe(*east, {.durable_name = "d"});
    const Sink& other = subscribe(*east, {.topic = "other"});
    sink.is_reading = false;
    const Source& source = world.publish(*west, {.sizes = {16000}, .spacing = 4ms});
    world.publish(*west, {.topic = "other", .spacing = 10ms});
    world.run_for(20s);
    EXPECT_LT(source.ledger().published_at.size(), 2000U);
    EXPECT_LT(world.longest_delay(other), 50ms);
    EXPECT_EQ((*east)->store_summary().fault, "");
    sink.resume();
    ASSERT_TRUE(catches_up(sink));
    EXPECT_TRUE(sink.faults.empty() && sink.gaps.empty());
}

TEST_F(Outages, ASectorThatCannotBeReadIsAGapForItsFramesAlone) {
    start();
    const Sink& sink = subscribe(*east);
    world.publish(*west, {.spacing = 10ms, .level = stored});
    cable->is_dark = true;
    world.run_for(10s);
    ASSERT_TRUE(world.drain());
    west->disk->unreadable_at = 500'000;
    cable->is_dark = false;
    ASSERT_TRUE(world.run_until([&] { return frames_held_at(*west) == 0; }, 30s));
    world.run_for(1s);
    ASSERT_FALSE(sink.gaps.empty());
    EXPECT_EQ(sink.gaps.front().cause, wire::GapCause::damaged);
    EXPECT_LE(world.missing(sink), 6U);
}

TEST_F(Outages, AReplayGoesOnWhileItsPublishersHaveAllTheMemory) {
    world.config.store_bytes = 16 * mib;
    world.config.tenant_memory_bytes = 4 * mib;
    start();
    const Sink& sink = subscribe(*east, {.durable_name = "d"});
    cable->is_dark = true;
    for (int count = 0; count < 16; ++count) {
        world.publish(*west, {.sizes = {200'000}, .spacing = 200ms, .level = stored});
    }
    world.run_for(20s);
    cable->is_dark = false;
    ASSERT_TRUE(catches_up(sink));
    EXPECT_TRUE(sink.faults.empty() && sink.gaps.empty());
}

TEST_F(Outages, FramesPastTheGreatestAgeAreAGap) {
    world.config.store_max_age = 20s;
    start();
    const Sink& sink = subscribe(*east);
    world.publish(*west, {.spacing = 100ms, .level = stored});
    cable->is_dark = true;
    world.run_for(60s);
    cable->is_dark = false;
    converge();
    world.run_for(2s);
    ASSERT_TRUE(world.drain());
    ASSERT_EQ(sink.gaps.size(), 1U);
    EXPECT_EQ(sink.gaps.front().cause, wire::GapCause::discarded);
    EXPECT_EQ(sink.gaps.front().frames, world.missing(sink));
    EXPECT_EQ((*west)->store_summary().frames_too_old, world.missing(sink));
    EXPECT_GE(sink.frames(), 200U);
}

TEST_F(Outages, AGatewayThatWasForgottenIsToldIfItReturns) {
    start();
    const Sink& sink = subscribe(*east);
    const Source& source = world.publish(*west, {.spacing = 100ms});
    world.run_for(1s);
    EXPECT_NE((*west)->mesh().memory().forget("east_gw"), "");
    cable->is_dark = true;
    world.run_for(10s);
    EXPECT_EQ((*west)->mesh().memory().forget("east_gw"), "");
    world.run_for(2s);
    EXPECT_EQ(frames_held_at(*west), 0U);
    EXPECT_GT(std::ranges::count(source.ledger().is_confirmed, true), 20);
    cable->is_dark = false;
    converge();
    world.run_for(2s);
    ASSERT_TRUE(world.drain());
    ASSERT_FALSE(sink.gaps.empty());
    EXPECT_EQ(sink.gaps.front().cause, wire::GapCause::discarded);
    EXPECT_TRUE(sink.faults.empty() && sink.has(0, source.ledger().published_at.size() - 1));
}

} // namespace
} // namespace trunkline::sim
