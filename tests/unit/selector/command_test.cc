#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdio>

namespace trunkline::cli {
namespace {

/// The output of `trunkline selector`, then its exit status.
std::string run(const std::string& arguments) {
    FILE* pipe = popen(("\"$TRUNKLINE\" selector " + arguments + " 2>/dev/null").c_str(), "r");
    std::string output;
    for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) {
        output += static_cast<char>(c);
    }
    const int status = pclose(pipe);
    return output + std::to_string(WEXITSTATUS(status));
}

TEST(SelectorVerb, PrintsTheVerdict) {
    const std::string frame = R"(--properties '{"n":7,"d":2.5,"b":true,"s":"7"}' --priority 9 )";
    EXPECT_EQ(
        run(frame + R"(-- "-n / 2 = -3 AND d > 2 AND b AND s LIKE '7%' AND JMSPriority = 9")"),
        "match\n0");
    EXPECT_EQ(run(frame + "-- 's = 7'"), "no_match\n0");
    EXPECT_EQ(run("-- ''"), "match\n0");
    EXPECT_EQ(run("--json 'JMSPriority = 4'"), "{\"result\":\"match\"}\n0");
}

TEST(SelectorVerb, PointsAtAnError) {
    EXPECT_EQ(run("-- 'é\nIS 1'"), "invalid\n"
                                   "selector, column 6: expected NULL or NOT NULL\n"
                                   "é IS 1\n"
                                   "     ^\n1");
    EXPECT_EQ(run("--json -- 'a IS NOT'"),
              "{\"result\":\"invalid\",\"column\":9,\"error\":\"expected NULL\"}\n1");
}

TEST(SelectorVerb, RefusesWrongUsage) {
    for (const char* arguments :
         {"", "--priority 10 a", "--properties '[]' a", "--properties '{' a",
          R"(--properties '{"a":null}' a)", R"(--properties '{"":1}' a)",
          R"(--properties '{"a":9223372036854775808}' a)"}) {
        EXPECT_EQ(run(arguments), "2") << arguments;
    }
}

} // namespace
} // namespace trunkline::cli
