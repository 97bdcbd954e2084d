#include "dataplane/forward/shed_queue.hh"
#include "dataplane/runtime/accounts.hh"

#include <gtest/gtest.h>

namespace trunkline::dataplane {
namespace {

using namespace std::chrono_literals;
using wire::Tier;

TEST(TenantQuota, ALargeBulkFrameLeavesTelemetryItsEighth) {
    BufferPool pool(64 * mib);
    TenantQuota quota(pool, 8 * mib);
    const BufferRef bulk = quota.charge(pool.allocate_chain(16 * mib, wire::payload_bytes_max));
    EXPECT_FALSE(quota.admits(1, Tier::bulk));
    EXPECT_TRUE(quota.admits(1, Tier::telemetry));

    BufferRef telemetry =
        quota.charge(pool.allocate_chain(2 * mib, wire::payload_bytes_max), Tier::telemetry);
    EXPECT_FALSE(quota.admits(1, Tier::telemetry));
    telemetry.reset();
    EXPECT_TRUE(quota.admits(1, Tier::telemetry));
    EXPECT_EQ(quota.held(), chain_capacity(bulk.get()));
}

class Shedding : public testing::Test {
protected:
    static Losses losses(unsigned frames) {
        Losses lost(std::pmr::get_default_resource());
        lost.frames = frames;
        return lost;
    }

    void push_expendable() {
        const wire::FrameFields fields{.topic = "t"};
        BufferRef frame = pool.allocate_chain(fields.head_bytes(), wire::payload_bytes_max);
        fields.write_head(frame->data, 0);
        queue.push(*Batch::of(std::move(frame)), {}, losses(1), {0, start, DropPolicy::expendable},
                   start);
    }

    const Time start{};
    BufferPool pool{4 * mib};
    ShedQueue queue{std::pmr::get_default_resource()};
};

TEST_F(Shedding, TheNewestGoesOnlyWhenItIsStaleAndThereIsNoRoom) {
    push_expendable();
    EXPECT_EQ(queue.shed(0, start), 0U);
    EXPECT_EQ(queue.shed(1, start + 2s), 0U);
    EXPECT_EQ(queue.shed(0, start + 2s), 1U);
    EXPECT_FALSE(queue.pop().batch.buffer);
}

TEST_F(Shedding, SkippedFramesKeepTheirPlaceWhenEntriesMerge) {
    for (const unsigned skipped : {10U, 200U, 3000U}) {
        push_expendable();
        queue.skip(losses(skipped));
    }
    EXPECT_EQ(queue.shed(0, start), 2U);
    EXPECT_EQ(queue.pop().lost_before.frames, 2U + 10U);
    EXPECT_EQ(queue.pop().lost_before.frames, 200U);
    EXPECT_EQ(queue.take_skipped().frames, 3000U);
}

} // namespace
} // namespace trunkline::dataplane
