#include "base/os/connect_race.hh"

#include "tests/unit/base/listener.hh"

#include <gtest/gtest.h>

#include <cstring>

namespace trunkline {
namespace {

using namespace std::chrono_literals;
using enum TestListener::Manner;

constexpr Time start{};
constexpr Duration delay = ConnectRace::attempt_delay;

/// Runs a race to its end while its clock stands still.
ConnectRace::Outcome outcome_at(ConnectRace& race, Time now) {
    std::optional<ConnectRace::Outcome> outcome = race.advance(now);
    while (!outcome) {
        std::vector<pollfd> watched;
        for (const int socket : race.pending()) {
            watched.push_back({socket, POLLOUT, 0});
        }
        require_success(::poll(watched.data(), watched.size(), 60'000) > 0, "nothing answered");
        outcome = race.advance(now);
    }
    return std::move(*outcome);
}

bool reached(const ConnectRace::Outcome& outcome, const TestListener& listener) {
    return outcome.socket &&
           std::memcmp(&outcome.peer, &listener.address, sizeof outcome.peer) == 0;
}

TEST(ConnectRace, TheNextAttemptStartsAfterTheDelay) {
    const TestListener first(silent, "127.0.0.1");
    const TestListener second(answers, "127.0.0.1");
    ConnectRace race({first.address, second.address}, never);
    EXPECT_FALSE(race.advance(start));
    EXPECT_EQ(race.wake_at(), start + delay);
    EXPECT_FALSE(race.advance(start + delay - 1ns));
    EXPECT_EQ(race.pending().size(), 1U);
    EXPECT_TRUE(reached(outcome_at(race, start + delay), second));
}

TEST(ConnectRace, AFailureStartsTheNextAtOnce) {
    const TestListener first(silent, "127.0.0.1");
    const TestListener second(refuses, "127.0.0.1");
    const TestListener third(answers, "127.0.0.1");
    ConnectRace race({first.address, second.address, third.address}, never);
    EXPECT_FALSE(race.advance(start));
    EXPECT_TRUE(reached(outcome_at(race, start + delay), third));
}

TEST(ConnectRace, AnEarlierAttemptCanStillWin) {
    const TestListener first(silent, "127.0.0.1");
    const TestListener second(silent, "127.0.0.1");
    ConnectRace race({first.address, second.address}, never);
    EXPECT_FALSE(race.advance(start));
    EXPECT_FALSE(race.advance(start + delay));
    const Descriptor making_room(::accept(first.socket.get(), nullptr, nullptr));
    EXPECT_TRUE(reached(outcome_at(race, start + delay), first));
}

TEST(ConnectRace, TheFamiliesTakeTurns) {
    const TestListener v4(silent, "127.0.0.1");
    const TestListener v6(answers, "::ffff:127.0.0.1"); // AF_INET6, even where ::1 is absent.
    ConnectRace race({v4.address, v4.address, v4.address, v6.address}, never);
    EXPECT_FALSE(race.advance(start));
    EXPECT_TRUE(reached(outcome_at(race, start + delay), v6));
}

TEST(ConnectRace, ManySilentAddressesDoNotShutOutTheLast) {
    const TestListener hole(silent, "127.0.0.1");
    const TestListener last(answers, "127.0.0.1");
    std::vector addresses(2 * ConnectRace::attempts_max, hole.address);
    addresses.push_back(last.address);
    ConnectRace race(addresses, never);
    Time now = start;
    for (std::size_t started = 1; started < addresses.size(); ++started, now += delay) {
        EXPECT_FALSE(race.advance(now));
        EXPECT_EQ(race.pending().size(), std::min(started, ConnectRace::attempts_max));
    }
    EXPECT_TRUE(reached(outcome_at(race, now), last));
}

TEST(ConnectRace, AShortTimeoutLeavesTimeForTheNextAddress) {
    const TestListener hole(silent, "127.0.0.1");
    ConnectRace race({hole.address, hole.address}, start + 100ms);
    EXPECT_FALSE(race.advance(start));
    EXPECT_EQ(race.wake_at(), start + 50ms);
    EXPECT_FALSE(race.advance(start + 50ms));
    EXPECT_EQ(race.wake_at(), start + 100ms);
    EXPECT_EQ(outcome_at(race, start + 100ms).error, ETIMEDOUT);
}

TEST(ConnectRace, SaysWhyNothingConnected) {
    const TestListener closed(refuses, "127.0.0.1");
    ConnectRace refused({closed.address, closed.address}, never);
    EXPECT_EQ(outcome_at(refused, start).error, ECONNREFUSED);
    ConnectRace empty({}, never);
    EXPECT_EQ(outcome_at(empty, start).error, EADDRNOTAVAIL);
}

} // namespace
} // namespace trunkline
