#include "services/feed/worker/backlog.hh"

#include <gtest/gtest.h>

#include <deque>
#include <random>

namespace trunkline::gateway::feed {
namespace {

TEST(Backlog, KeepsOrderAndItsBoundAsItWraps) {
    constexpr std::size_t capacity = 4096;
    constexpr std::size_t payload_max = 500;
    Backlog backlog(capacity);
    std::deque<std::string> expected;
    std::mt19937 random(1);
    std::size_t refusals = 0;
    for (int step = 0; step < 50'000; ++step) {
        if (random() % 2 == 0) {
            const std::string payload(random() % 4 == 0 ? 0 : random() % payload_max,
                                      static_cast<char>(step));
            if (backlog.push(bytes_of(payload))) {
                expected.push_back(payload);
            } else {
                ++refusals;
                ASSERT_GT(backlog.bytes(), capacity - 2 * (payload_max + 2));
            }
        } else if (!expected.empty()) {
            ASSERT_EQ(text_of(backlog.front()), expected.front());
            backlog.pop();
            expected.pop_front();
        }
        ASSERT_EQ(backlog.is_empty(), expected.empty());
        ASSERT_LE(backlog.bytes(), capacity);
    }
    EXPECT_GT(refusals, 0U);
}

} // namespace
} // namespace trunkline::gateway::feed
