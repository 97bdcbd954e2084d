#include "gateway/clients/service_keys.hh"

#include <gtest/gtest.h>

namespace trunkline::gateway {
namespace {

using namespace std::chrono_literals;
using Keys = std::vector<std::string>;

constexpr Time keys_start = Time{} + 1h;

TEST(ServiceKeys, TheOneBeforeLastsForTheOverlap) {
    ServiceKeys keys("first", 10s);
    EXPECT_TRUE(keys.change("second", 10s, keys_start));
    EXPECT_FALSE(keys.change("second", 10s, keys_start + 5s));
    EXPECT_EQ(keys.valid_at(keys_start + 9s), (Keys{"second", "first"}));
    EXPECT_EQ(keys.valid_at(keys_start + 10s), Keys{"second"});
}

TEST(ServiceKeys, ALongerOverlapDoesNotBringAKeyBack) {
    ServiceKeys keys("first", 10s);
    keys.change("second", 10s, keys_start);
    EXPECT_TRUE(keys.change("second", 60s, keys_start + 10s));
    EXPECT_EQ(keys.valid_at(keys_start + 11s), Keys{"second"});
}

TEST(ServiceKeys, NoOverlapEndsTheOneBeforeAtOnce) {
    ServiceKeys keys("first", 10s);
    keys.change("second", 10s, keys_start);
    keys.change("second", 0s, keys_start + 1s);
    EXPECT_EQ(keys.valid_at(keys_start + 1s), Keys{"second"});
    keys.change("", 0s, keys_start + 2s);
    EXPECT_EQ(keys.valid_at(keys_start + 2s), Keys{});
}

} // namespace
} // namespace trunkline::gateway
