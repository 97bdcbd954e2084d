#include "dataplane/publish/unwanted_log.hh"

#include <gtest/gtest.h>

namespace trunkline::dataplane {
namespace {

class Unwanted : public testing::Test {
protected:
    void note(TenantId tenant, const std::vector<std::string>& topics) {
        std::vector<std::byte> frames;
        for (const std::string& topic : topics) {
            const wire::FrameFields fields{.topic = topic};
            frames.resize(frames.size() + fields.head_bytes());
            fields.write_head(frames.data() + frames.size() - fields.head_bytes(), 0);
        }
        log.note(tenant, *Batch::of(pool.copy_of(frames)), now += std::chrono::seconds(1));
    }

    std::vector<UnwantedTopic> listed(std::optional<TenantId> tenant) const {
        command::ListUnwanted list{tenant};
        list.topics.reserve(10'000);
        log.list(list);
        return list.topics;
    }

    BufferPool pool{4 * mib};
    UnwantedLog log{std::pmr::get_default_resource()};
    Time now{};
};

TEST_F(Unwanted, CountsEachTopicAndStartsAgainAfterAnHourOfSilence) {
    note(1, {"a", "a", "b", "a"});
    note(2, {"a"});
    ASSERT_EQ(listed(1).size(), 2U);
    EXPECT_EQ(listed(1)[0].name.view(), "a");
    EXPECT_EQ(listed(1)[0].frames, 3U);
    now += UnwantedTopic::age_max;
    note(1, {"a"});
    EXPECT_EQ(listed(1)[0].frames, 1U);
    EXPECT_FALSE(listed(1)[1].is_recent(now));
}

TEST_F(Unwanted, AFloodOfTopicsPushesOutOnlyItsOwnTenantsOldest) {
    note(1, {"quiet"});
    for (int number = 0; number < 1000; ++number) {
        note(2, {"steady", std::to_string(number)});
    }
    EXPECT_EQ(listed(1).size(), 1U);
    ASSERT_EQ(listed(2).size(), UnwantedTopic::per_tenant_max);
    EXPECT_EQ(listed(2)[0].name.view(), "999");
    EXPECT_EQ(listed(2)[0].frames, 1U);
    EXPECT_EQ(listed(2)[1].frames, 1000U);
}

TEST_F(Unwanted, ANewTenantTakesThePlaceOfTheLongestSilent) {
    for (TenantId tenant = 1; tenant <= 100; ++tenant) {
        note(0, {"a"});
        note(tenant, {"a"});
    }
    EXPECT_EQ(listed({}).size(), UnwantedTopic::tenants_max);
    EXPECT_EQ(listed(0).at(0).frames, 100U);
    EXPECT_TRUE(listed(1).empty());
}

} // namespace
} // namespace trunkline::dataplane
