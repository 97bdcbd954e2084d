#include "services/explain/explanation.hh"
#include "services/explain/similarity.hh"

#include <gtest/gtest.h>

namespace trunkline::gateway::explain {
namespace {

using dataplane::Claim;
using dataplane::Reach;

TEST(Similarity, SaysHowNamesDiffer) {
    for (const auto& [wildcard, topic, words] : std::vector<std::array<std::string, 3>>{
             {"sensors.boiler", "Sensors.Boiler", "only in case"},
             {"sensors.boiler", "sensor.boiler", "one typing"},
             {"sensors.boiler", "sensors.bolier", "one typing"},
             {"sensors.boiler", "sensors_boiler", "one typing"},
             {"sensors.boiler", "sensor.boilers", "two typing"},
             {"sensor.>", "sensors.a.b", "one typing"},
             {"x,plant.*.temp", "plant.7.tmp", "one typing"},
             {"sensors/#", "sensors.a.b", "no wildcards"},
             {"sensors/+/t", "sensors/a/t", "no wildcards"},
             {"sensors.>", "sensors/a", "dots divide"},
             {"/topic/sensors", "sensors", "dots divide"},
             {"sensors.*", "sensors.a.b", "more segments"},
             {"sensors", "sensors.a", "more segments"},
             {"sensors.*", "sensors", "lacks the last"}}) {
        const auto similarity = similarity_of(wildcard, topic);
        ASSERT_TRUE(similarity) << wildcard << ' ' << topic;
        EXPECT_NE(similarity->detail.find(words), std::string::npos) << wildcard << ' ' << topic;
    }
    for (const auto& [wildcard, topic] :
         std::vector<std::array<std::string, 2>>{{"a", "b"},
                                                 {"*.a", "sensors.b"},
                                                 {"jobs", "logs"},
                                                 {"sensors.boiler", "sensors.pump"},
                                                 {"a.b.c.d", "a"},
                                                 {">", "trunkline.file.x"}}) {
        EXPECT_FALSE(similarity_of(wildcard, topic)) << wildcard << ' ' << topic;
    }
}

Explanation about(const wire::FrameFields& fields, std::string refusal = {}) {
    Question question{.refusal = std::move(refusal)};
    question.frame.resize(fields.head_bytes());
    fields.write_head(question.frame.data(), 0);
    return Explanation(std::move(question));
}

Candidate at(Site site, dataplane::Interest interest) {
    return {std::make_shared<Site>(std::move(site)), std::move(interest)};
}

Json answer_of(Explanation& explanation) {
    return Json::parse(std::move(explanation).render(Json::object()));
}

TEST(Explanation, ARefusalIsTheReasonForThoseThatWouldElseGetTheFrame) {
    Explanation explanation = about({.topic = "plant"}, "no rule allows it");
    explanation.judge(at({}, {.topic = ">"}));
    explanation.judge(at({}, {.topic = "plant", .selector = "n = 1"}));
    const Json answer = answer_of(explanation);
    EXPECT_EQ(answer["recipient_count"], 0);
    EXPECT_EQ(answer["near_miss_counts"], Json({{"access", 1}, {"selector", 1}}));
    EXPECT_EQ(answer["near_misses"][0]["detail"], "no rule allows it");
}

TEST(Explanation, OnlyDurablesAreHeldForAGatewayThatIsClosing) {
    Explanation explanation = about({.topic = "plant"});
    for (const Claim claim : {Claim::durable, Claim::wait}) {
        explanation.judge(at({.is_closing = true}, {.topic = "plant", .claim = claim}));
    }
    const Json misses = answer_of(explanation)["near_misses"];
    ASSERT_EQ(misses.size(), 2U);
    EXPECT_EQ(misses[0]["held"], true);
    EXPECT_EQ(misses[1]["held"], false);
}

TEST(Explanation, TheOldestExclusiveConsumerInReachShutsOutAllOthers) {
    using Role = wire::Taking::Role;
    const auto consumer = [](const char* node, Reach reach, Role role, std::uint64_t since_ms) {
        return at({.node = node, .reach = reach},
                  {.topic = "\1jobs", .taker = dataplane::Taker{{1, role}, {}, since_ms}});
    };
    Explanation explanation = about({.topic = "\1jobs"});
    for (std::uint64_t number = 0; number < 300; ++number) {
        explanation.judge(consumer("shared", Reach::routed, Role::shared, 100 + number));
    }
    explanation.judge(consumer("young", Reach::routed, Role::exclusive, 3));
    explanation.judge(consumer("old", Reach::routed, Role::exclusive, 2));
    explanation.judge(consumer("away", Reach::unreachable, Role::exclusive, 1));
    const Json answer = answer_of(explanation);
    EXPECT_EQ(answer["recipient_count"], 1);
    EXPECT_EQ(answer["recipients"][0]["gateway"], "old");
    EXPECT_EQ(answer["near_miss_counts"], Json({{"out_of_reach", 1}, {"exclusive", 301}}));
}

TEST(Explanation, FitsACallWhateverItsTextsAndPaths) {
    const Site far{.path = std::vector<std::string>(64, std::string(129, 'n'))};
    Explanation explanation = about({.topic = "plant"});
    for (int number = 0; number < 200; ++number) {
        for (const char* test : {"1 = 1 OR s = '", "s = '"}) {
            explanation.judge(
                at(far, {.topic = "plant", .selector = test + std::string(8000, '\2') + "'"}));
        }
    }
    const std::string text = std::move(explanation).render(Json::object());
    EXPECT_LE(text.size(), wire::call_bytes_max);
    const Json answer = Json::parse(text);
    EXPECT_EQ(answer["recipient_count"], 200);
    EXPECT_EQ(answer["near_miss_counts"]["selector"], 200);
    EXPECT_FALSE(answer["recipients"].empty() || answer["near_misses"].empty());
}

} // namespace
} // namespace trunkline::gateway::explain
