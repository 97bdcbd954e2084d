// Queues and transactions: crashes, partitions, and consumers that die holding frames.

#include "tests/sim/world.hh"
#include "wire/destination.hh"

#include <gtest/gtest.h>

#include <set>

namespace trunkline::sim {
namespace {

std::string queue_named(std::string_view name) {
    return std::string(wire::name_of(wire::Kind::queue, name).view());
}

Traffic traffic_to(std::string_view queue, Duration spacing, bool is_persistent) {
    return {.topic = queue_named(queue),
            .sizes = {16, 200, 3000, 60},
            .spacing = spacing,
            .tier = wire::Tier::queue,
            .level = wire::FlushLevel::stored,
            .is_persistent = is_persistent};
}

bool has_empty_store(const Site& site) {
    return std::ranges::all_of(site->store_summary().held,
                               [](const auto& held) { return held.frames == 0; });
}

std::set<Stamp> settled_in(const Takings& takings) {
    std::set<Stamp> stamps;
    for (const Takings::Take& take : takings.takes) {
        if (take.is_settled) {
            stamps.insert(take.stamp);
        }
    }
    return stamps;
}

/// Two to four gateways in a line or a ring. Each sends to the queue `in`, and each consumes it.
/// With transactions, each frame is then sent on to both `left` and `right`.
class QueueSchedule {
public:
    QueueSchedule(std::uint64_t seed, bool has_faults, bool has_transactions)
        : world_(seed), has_faults_(has_faults), has_transactions_(has_transactions) {}

    /// Returns the promises that were broken.
    std::vector<std::string> run() {
        build();
        expect(world_.run_until([&] { return world_.is_converged(); }, 10s), "no mesh");
        std::ranges::for_each(world_.sites, [&](Site& site) { start_clients(site); });
        for (const Time end = world_.now() + 10s; world_.now() < end;) {
            if (has_faults_) {
                break_something(world_.between(100ms, 6s));
            }
            world_.run_for(world_.between(0ms, 1500ms));
        }
        world_.run_for(has_faults_ ? 7s : 0s);
        expect(world_.run_until([&] { return world_.is_converged(); }, 20s), "it did not heal");
        expect(world_.drain(), "a flush never returned");
        const auto is_over = [&] {
            return missing() == 0 && std::ranges::all_of(world_.sites, has_empty_store);
        };
        for (int second = 0; second < 60 && !is_over(); ++second) {
            world_.run_for(1s);
        }
        world_.run_for(1s);
        expect(missing() == 0, std::to_string(missing()) + " frames were lost or stranded");
        expect(std::ranges::all_of(world_.sites, has_empty_store), "frames stayed in a store");
        check_repeats(in_, false);
        if (has_transactions_) {
            check_transactions();
        }
        return broken_;
    }

private:
    void expect(bool holds, const std::string& fault) {
        if (!holds) {
            broken_.push_back(fault);
        }
    }

    void build() {
        world_.config.dataplane_session_wait = world_.pick(2) == 0 ? 1s : 30s;
        for (std::size_t count = 2 + world_.pick(3), i = 0; i < count; ++i) {
            world_.config.workers = 1 + world_.pick(2);
            world_.config.dataplane_shards = 1 + world_.pick(3);
            Site& site = world_.add_site("r" + std::to_string(i));
            if (i > 0) {
                cables_.push_back(
                    &world_.link(world_.sites[i - 1], site, {.rtt = world_.between(1ms, 80ms)}));
            }
        }
        if (world_.sites.size() > 2 && world_.pick(2) == 0) {
            cables_.push_back(&world_.link(world_.sites.back(), world_.sites.front(), {}));
        }
    }

    void start_clients(Site& site) {
        for (const bool is_persistent : {true, false}) {
            Traffic traffic = traffic_to("in", world_.between(20ms, 80ms), is_persistent);
            if (world_.pick(4) == 0) {
                traffic.sizes.resize(100, 100);
                traffic.sizes.push_back(300 * kib);
            }
            if (is_persistent || !has_transactions_) {
                world_.publish(site, traffic);
                is_persistent_.push_back(is_persistent);
            }
        }
        if (&site == &world_.sites.back() || world_.pick(2) == 0) {
            start_consumers(site);
        }
    }

    void start_consumers(Site& site) {
        const auto consume = [&](std::string_view queue, Takings& takings, bool forwards) {
            Appetite appetite{.queue = queue_named(queue),
                              .time_per_frame = world_.between(0ms, 5ms),
                              .gives_up_one_in = has_faults_ ? 20U : 0U};
            appetite.taking.prefetch =
                std::array{1U, 10U, 1000U}[&site == &world_.sites.back() ? 2 : world_.pick(3)];
            if (forwards) {
                appetite.forwards_to = {queue_named("left"), queue_named("right")};
            }
            site.consumers.emplace_back(*site.gateway, takings, appetite);
        };
        consume("in", in_, has_transactions_);
        if (has_transactions_) {
            consume("left", left_, false);
            consume("right", right_, false);
        }
    }

    void break_something(Duration length) {
        Site& site = world_.sites[world_.pick(world_.sites.size())];
        const std::size_t kind = site.gateway ? world_.pick(10) : 0;
        if (kind < 3) {
            world_.darken(*cables_[world_.pick(cables_.size())], length);
        } else if (kind < 6) {
            world_.crash(site, world_.pick(3) == 0);
            world_.later(length / 2, [this, &site] {
                world_.start(site);
                start_clients(site);
            });
        } else if (kind < 9) {
            site.consumers.clear();
            world_.later(length, [this, &site] {
                if (site.gateway && site.consumers.empty()) {
                    start_consumers(site);
                }
            });
        } else {
            site->stall_store_until(world_.now() + length / 3);
        }
    }

    /// A crash may take frames that are not persistent, or not yet confirmed.
    std::size_t missing() const {
        std::size_t count = 0;
        for (const Takings* last :
             has_transactions_ ? std::vector{&left_, &right_} : std::vector{&in_}) {
            const std::set<Stamp> settled = settled_in(*last);
            for (std::uint32_t index = 0; index < world_.ledgers.size(); ++index) {
                const Ledger& ledger = world_.ledgers[index];
                for (std::uint32_t number = 0; number < ledger.is_confirmed.size(); ++number) {
                    const bool is_owed = !ledger.has_crashed ||
                                         (ledger.is_confirmed[number] && is_persistent_[index]);
                    count += is_owed && !settled.contains({index, number}) ? 1 : 0;
                }
            }
        }
        return count;
    }

    /// A consumer that is cut off may get to its copy after another has had the marked one.
    void check_repeats(const Takings& takings, bool are_forwarded) {
        std::set<std::pair<Stamp, std::uint32_t>> unmarked;
        for (const Takings::Take& take : takings.takes) {
            const std::string which = "frame " + std::to_string(take.stamp.ledger) + "." +
                                      std::to_string(take.stamp.number) + " at " + take.gateway;
            expect(take.is_marked ||
                       unmarked.emplace(take.stamp, are_forwarded ? take.attempt : 0).second,
                   which + " came twice with no mark");
            expect(has_faults_ || !take.is_marked, which + " was marked");
        }
    }

    void check_transactions() {
        const auto attempts_in = [&](const Takings& takings) {
            check_repeats(takings, true);
            std::set<std::uint32_t> attempts;
            for (const Takings::Take& take : takings.takes) {
                attempts.insert(take.attempt);
                expect(in_.takes[take.attempt].is_settled, "a frame came without its commit");
            }
            return attempts;
        };
        expect(attempts_in(left_) == attempts_in(right_), "half a transaction took effect");
    }

    Takings in_;
    Takings left_;
    Takings right_;
    World world_;
    bool has_faults_;
    bool has_transactions_;
    std::vector<Cable*> cables_;
    std::vector<bool> is_persistent_; // By ledger.
    std::vector<std::string> broken_;
};

void run_schedules(std::uint64_t count, bool has_faults, bool has_transactions) {
    const char* text = std::getenv("TRUNKLINE_SCHEDULES");
    const std::uint64_t end = World::first_seed() + (text != nullptr ? std::stoull(text) : count);
    for (std::uint64_t seed = World::first_seed(); seed < end; ++seed) {
        const auto broken = QueueSchedule(seed, has_faults, has_transactions).run();
        EXPECT_TRUE(broken.empty()) << "TRUNKLINE_TEST_SEED=" << seed << ": " << broken.front();
    }
}

TEST(QueueSchedules, WithoutFaultsEachFrameComesExactlyOnce) {
    run_schedules(5, false, false);
    run_schedules(5, false, true);
}

TEST(QueueSchedules, WithFaultsEachFrameComesAndRepeatsAreMarked) {
    run_schedules(25, true, false);
}

TEST(QueueSchedules, ATransactionIsAllOrNothingThroughCrashes) {
    run_schedules(20, true, true);
}

/// West and east are far apart, and `near` is close to west.
class Queues : public testing::Test {
protected:
    Queues() {
        far_cable = &world.link(west, east, {.rtt = 60ms});
        world.link(west, near, {.rtt = 2ms});
        EXPECT_TRUE(world.run_until([&] { return world.is_converged(); }, 10s));
    }
    static void consume(Site& site, Takings& takings, Duration time_per_frame = {}) {
        site.consumers.emplace_back(
            *site.gateway, takings,
            Appetite{.queue = queue_named("q"), .time_per_frame = time_per_frame});
    }
    std::size_t send_for(Duration length, Duration spacing) {
        const Source& source = world.publish(west, traffic_to("q", spacing, true));
        world.run_for(length);
        EXPECT_TRUE(world.drain());
        return source.ledger().published_at.size();
    }

    Takings at_near;
    Takings at_east;
    World world;
    Site& west = world.add_site("west");
    Site& east = world.add_site("east");
    Site& near = world.add_site("near");
    Cable* far_cable = nullptr;
};

TEST_F(Queues, TheNearestConsumerIsServedWhileItKeepsUp) {
    consume(near, at_near);
    consume(east, at_east);
    world.run_for(2s);
    const std::size_t sent = send_for(2s, 10ms);
    EXPECT_TRUE(world.run_until([&] { return at_near.takes.size() == sent; }, 1s));
    EXPECT_TRUE(at_east.takes.empty());
}

TEST_F(Queues, AFartherConsumerGetsWhatTheNearOneHasNoRoomFor) {
    consume(near, at_near, 100ms);
    consume(east, at_east);
    world.run_for(2s);
    const std::size_t sent = send_for(2s, 10ms);
    EXPECT_TRUE(
        world.run_until([&] { return at_near.takes.size() + at_east.takes.size() == sent; }, 3s));
    EXPECT_GT(at_east.takes.size(), sent / 2);
}

TEST_F(Queues, NothingIsStrandedBehindAPartitionThatLasts) {
    consume(east, at_east, 1h);
    const std::size_t sent = send_for(1s, 10ms);
    ASSERT_EQ(at_east.takes.size(), 1U);
    far_cable->is_dark = true;
    consume(near, at_near);
    EXPECT_TRUE(world.run_until([&] { return settled_in(at_near).size() == sent; },
                                world.config.dataplane_session_wait + 15s));
    const auto repeat =
        std::ranges::find(at_near.takes, at_east.takes[0].stamp, &Takings::Take::stamp);
    ASSERT_NE(repeat, at_near.takes.end());
    EXPECT_TRUE(repeat->is_marked);
}

} // namespace
} // namespace trunkline::sim
