#include "ctrl/link/keepalive.hh"

#include <gtest/gtest.h>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

class MeteredKeepalive : public testing::Test {
protected:
    MeteredKeepalive() {
        keepalive.take_ping(now);
        keepalive.on_heard(now);
    }

    /// How long it takes to give a silent liveness connection up, while the lanes do this.
    Duration time_to_give_up(const routing::LaneTotals& per_step) {
        const Time began = now;
        for (; !keepalive.is_dead(now); now += 500ms) {
            keepalive.on_lanes(totals += per_step, now);
            keepalive.take_ping(now);
        }
        return now - began;
    }

    Time now{1h};
    routing::LaneTotals totals;
    Keepalive keepalive{{.timeout = 3s, .is_dialler = true, .is_metered = true}};
};

TEST_F(MeteredKeepalive, CountsSilenceFromItsRarePing) {
    EXPECT_EQ(time_to_give_up({}), Keepalive::metered_interval + 3s);
}

TEST_F(MeteredKeepalive, AsksSoonAfterABundleGoesUnanswered) {
    EXPECT_LT(time_to_give_up({.bytes_sent = 1000, .bundles_sent = 1}), 5s);
}

TEST_F(MeteredKeepalive, LetsItsPingWaitBehindAnUploadThatIsAnswered) {
    EXPECT_GT(time_to_give_up({.bytes_sent = 1000, .bytes_received = 8}),
              Keepalive::metered_interval + 20s);
}

} // namespace
} // namespace trunkline::ctrl
