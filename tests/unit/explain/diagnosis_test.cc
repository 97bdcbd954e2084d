#include "dataplane/match/diagnosis.hh"
#include "tests/unit/selector/fixtures.hh"

#include <gtest/gtest.h>

#include <random>

namespace trunkline::dataplane::selector {
namespace {

using namespace std::string_view_literals;

const Properties reading{{"floor", "3"sv},
                         {"n", std::int8_t{7}},
                         {"big", std::int64_t{9}},
                         {"d", 2.5},
                         {"f", 0.1F},
                         {"on", true},
                         {"Room", "it's"sv},
                         {"header", wire::Untyped{"abc"}}};

std::string why_not(std::string_view selector, const Properties& properties = reading) {
    const TestFrame frame(properties);
    std::string text;
    for (const auto& term : failed_terms(filter_of(selector)->program(), frame.subject().frame)) {
        text.append(text.empty() ? "" : "; ").append(term.describe());
    }
    return text;
}

TEST(Diagnosis, NamesTheTermAndThePropertysType) {
    for (const auto& [selector, expected] : std::vector<std::pair<const char*, const char*>>{
             {"", ""},
             {"n = 7 OR floor > 2", ""},
             {"floor > 2", "floor > 2 fails: floor is the string '3', not a number"},
             {"3 = floor", "3 = floor fails: floor is the string '3', not a number"},
             {"n = '7'", "n = '7' fails: n is the byte 7, not a string"},
             {"on = 'true'", "on = 'true' fails: on is the bool TRUE, not a string"},
             {"floor", "floor fails: floor is the string '3', not a boolean"},
             {"header > 1", "header > 1 fails: header is the untyped text 'abc', not a number"},
             {"header = 'x'", "header = 'x' fails: header is the untyped text 'abc'"},
             {"on AND d < 2. AND n < 0", "d < 2.0 fails: d is the double 2.5"},
             {"f = 0.1", "f = 0.1 fails: f is the float 0.1f"},
             {"room = 'a'", "room = 'a' fails: the frame has no property room, but has Room"},
             {"NOT gone = 1", "NOT (gone = 1) fails: the frame has no property gone"},
             {"gone IS NOT NULL", "gone IS NOT NULL fails: the frame has no property gone"},
             {"n BETWEEN 1 AND 5", "n <= 5 fails: n is the byte 7"},
             {"n = big", "n = big fails: n is the byte 7, and big is the long 9"},
             {"(n+1)*-n = 0", "(n + 1) * -n = 0 fails: n is the byte 7"},
             {"n IN ('b','a')", "n IN ('a', 'b') fails: n is the byte 7, not a string"},
             {"Room NOT LIKE 'it''_'", "Room NOT LIKE 'it''_' fails: Room is the string 'it''s'"},
             {"floor LIKE '\\_%' ESCAPE '\\'",
              "floor LIKE '!_%' ESCAPE '!' fails: floor is the string '3'"},
             {"JMSPriority > 4", "JMSPriority > 4 fails: JMSPriority is the int 4"},
             {"(n = 1 OR on) AND (n = 2 OR NOT on)",
              "n = 2 fails: n is the byte 7; NOT on fails: on is the bool TRUE"},
             {"1 = 2", "1 = 2 fails"}}) {
        EXPECT_EQ(why_not(selector), expected);
    }
}

TEST(Diagnosis, IsShortForTheLongestSelectorsAndValues) {
    const std::string value = repeat("é", 10'000);
    const std::string list = "s IN (" + repeat("'abcdef', ", 700) + "'z')";
    for (const std::string& selector : {list, repeat("s = 1 OR ", 500) + "FALSE"}) {
        const std::string text = why_not(selector, {{"s", std::string_view(value)}});
        EXPECT_LT(text.size(), 600U);
        EXPECT_NE(text.find("éé...'"), text.npos);
    }
}

class RandomSelectors {
public:
    std::string condition(int depth) {
        switch (random_() % (depth > 0 ? 9 : 5)) {
        case 0:
            return name() + one_of({"", " IS NULL", " IS NOT NULL", " NOT IN ('3', 'x')",
                                    " LIKE '_'", " NOT LIKE 'a%'", " = '3'", " <> TRUE"});
        case 1:
            return number(1) + one_of({" BETWEEN 2 AND ", " NOT BETWEEN 2 AND "}) + number(1);
        case 2:
        case 3:
        case 4:
            return number(2) + one_of({" = ", " <> ", " < ", " >= "}) + number(0);
        case 5:
            return "NOT (" + condition(depth - 1) + ")";
        case 6:
            return "(" + condition(0) + ") = FALSE";
        default:
            return "(" + condition(depth - 1) + one_of({" AND ", " OR "}) + condition(depth - 1) +
                   ")";
        }
    }

private:
    std::string one_of(std::initializer_list<const char*> choices) {
        return choices.begin()[random_() % choices.size()];
    }
    std::string name() { return one_of({"floor", "n", "big", "d", "f", "on", "header", "gone"}); }
    std::string number(int depth) {
        if (depth == 0 || random_() % 2 == 0) {
            return random_() % 2 == 0 ? name() : one_of({"7", "-2", "0", "2.5", "0.1f", "9L"});
        }
        return one_of({"(", "-("}) + number(depth - 1) + one_of({" + ", " - ", " * ", " / "}) +
               number(depth - 1) + ")";
    }

    std::mt19937 random_{1};
};

TEST(Diagnosis, AgreesWithTheIndexAndBlamesOnlyTermsThatFailAlone) {
    const TestFrame frame(reading);
    RandomSelectors selectors;
    int passed = 0;
    for (int round = 0; round < 2000; ++round) {
        const std::string text = selectors.condition(4);
        const auto filter = filter_of(text);
        const auto terms = failed_terms(filter->program(), frame.subject().frame);
        const FilterIndex index({{0, filter}}, 1);
        ASSERT_EQ(terms.empty(), index.any_match(0, frame.subject())) << text;
        passed += terms.empty() ? 1 : 0;
        for (const FailedTerm& term : terms) {
            ASSERT_FALSE(filter_of(term.text)->selects(frame.subject().frame)) << text;
        }
    }
    EXPECT_GT(passed, 200);
    EXPECT_LT(passed, 1800);
}

} // namespace
} // namespace trunkline::dataplane::selector
