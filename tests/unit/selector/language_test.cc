#include "dataplane/match/grammar.hh"
#include "tests/unit/selector/fixtures.hh"
#include "wire/client_protocol.hh"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>

namespace trunkline::dataplane::selector {
namespace {

using namespace std::string_view_literals;
using Selectors = std::vector<std::string>;
using wire::Untyped;

/// The interpreter's verdict, which the index has to share.
bool matches(const std::string& selector, const TestFrame& frame) {
    const auto filter = filter_of(selector);
    const bool verdict = filter->selects(frame.subject().frame);
    EXPECT_EQ(FilterIndex({{1, filter}}, 1).any_match(0, frame.subject()), verdict) << selector;
    return verdict;
}

struct Verdicts {
    Selectors are_true;
    Selectors are_false;
    Selectors are_unknown;
};

void expect(const TestFrame& frame, const Verdicts& verdicts) {
    const auto expect_all = [&](const Selectors& selectors, bool plain, bool negated) {
        for (const std::string& selector : selectors) {
            EXPECT_EQ(matches(selector, frame), plain) << selector;
            EXPECT_EQ(matches("NOT (" + selector + ")", frame), negated) << selector;
        }
    };
    expect_all(verdicts.are_true, true, false);
    expect_all(verdicts.are_false, false, true);
    expect_all(verdicts.are_unknown, false, false);
}

std::string error_of(const std::string& selector) {
    const auto [filter, error] = Filter::compile(selector);
    return filter ? "none" : std::to_string(error.column) + ": " + error.message;
}

TEST(Selector, AnEmptyOneTakesEveryFrame) {
    for (const char* selector : {"", " \t\r\n\f"}) {
        EXPECT_TRUE(filter_of(selector)->takes_all());
        EXPECT_TRUE(matches(selector, TestFrame({})));
    }
    EXPECT_FALSE(filter_of("", "x")->takes_all());
}

TEST(Selector, ReadsJavasLiteralsAndIdentifiers) {
    expect(TestFrame({{"größe", 1}, {"$_9", 2}, {"notes", "it's"sv}, {"温度", 3}}),
           {.are_true = {"0x1f = 31", "017 = 15", "0b101 = 5", "1_000 = 1000L", "0 = 0L", "7. = 7",
                         ".5 = 5E-1", "1f = 1d", "09.5 = 9.5", "0x1.8p1 = 3", "0x1p-1f = .5",
                         "0xFFFFFFFF = 4294967295", "0xFFFFFFFFFFFFFFFFL = -1", "tRuE",
                         "-9223372036854775808 < 0", "größe + $_9 = 温度", "notes = 'it''s'"},
            .are_false = {"0.1f = 0.1", "notes = 'IT''S'"},
            .are_unknown = {"Notes = 'it''s'"}});
}

TEST(Selector, CalculatesAsJavaDoes) {
    expect(TestFrame({{"byte", std::int8_t{127}},
                      {"int", INT32_MAX},
                      {"least", INT64_MIN},
                      {"float", 16777216.F},
                      {"nan", std::nan("")},
                      {"zero", -0.0}}),
           {.are_true = {"1 + 2 * 3 = 7", "10 - 4 - 3 = 3", "-7 / 2 = -3", "7 / 2. = 3.5",
                         "byte + byte = 254", "int + 1 = -2147483648", "int + 1L = 2147483648",
                         "int * int = 1", "-2147483648 / -1 < 0", "least / -1 = least",
                         "-least = least", "least - 1 > 0", "float = 16777217", "float + 1 = float",
                         "float + 1. > float", "1. / 0 > 1e308", "1 / -(0.) < 0", "nan <> nan",
                         "zero = 0"},
            .are_false = {"float = 16777217.", "nan = nan", "nan < 1", "nan NOT BETWEEN 1 AND 2"},
            .are_unknown = {"1 / 0 = 1", "least / 0 <> 1"}});
}

TEST(Selector, HasThreeTruthValues) {
    expect(TestFrame({{"t", true}, {"f", false}, {"n", 3}}),
           {.are_true = {"t OR u", "u OR t", "t OR t AND f", "NOT f AND t", "u IS NULL",
                         "f IS NOT NULL", "n NOT BETWEEN 4 AND u", "(n > 2) = t"},
            .are_false = {"f AND u", "u AND f", "NOT t OR f", "n BETWEEN 4 AND u"},
            .are_unknown = {"u", "t AND u", "f OR u", "u = u", "u + 1 > 0", "u IN ('a')",
                            "u NOT LIKE '%'", "n BETWEEN 1 AND u", "(u > 2) = t", "n"}});
}

TEST(Selector, ComparesOnlyLikeTypes) {
    expect(TestFrame({{"s", "7"sv}, {"z", "8"sv}, {"n", 7}, {"b", true}}),
           {.are_true = {"s IN ('9', '7', '')", "n NOT IN ('7')", "n NOT LIKE '7'", "s <> z"},
            .are_false = {"s = 7", "s <> 7", "s < z", "b >= b", "b = 1", "s + 0 = 7", "n IN ('7')",
                          "n LIKE '%'", "s BETWEEN 1 AND 9", "s NOT BETWEEN 1 AND 2"}});
}

TEST(Selector, ReadsHeaderFields) {
    expect(TestFrame({{"JMSPriority", 1}}, {""}, {.expires_at_ms = 99, .priority = 7}),
           {.are_true = {"JMSPriority = 7", "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSType IS NULL",
                         "JMSDeliveryMode LIKE 'NON%'", "JMSExpiration = 99"},
            .are_false = {"JMSPriority = 1"}});
    expect(TestFrame(
               {{"JMSDeliveryMode", "PERSISTENT"sv}, {"JMSExpiration", 5}, {"JMSType", "car"sv}}),
           {.are_true = {"JMSDeliveryMode = 'PERSISTENT'", "JMSExpiration = 5", "JMSType = 'car'"},
            .are_false = {"JMSDeliveryMode = 'NON_PERSISTENT'"}});
}

TEST(Selector, GivesUntypedValuesTheTypeOfTheirUse) {
    expect(
        TestFrame({{"n", Untyped{"7"}},
                   {"padded", Untyped{"+007"}},
                   {"d", Untyped{"2.5"}},
                   {"tenth", Untyped{"0.1"}},
                   {"huge", Untyped{"1e40"}},
                   {"b", Untyped{"True"}},
                   {"word", Untyped{"inf"}},
                   {"empty", Untyped{""}},
                   {"typed", 7}}),
        {.are_true = {"n > 5",        "n = 7",        "7. = n",     "n = '7'",     "n + 1 = 8",
                      "n / 2 = 3",    "-n = -7",      "n = typed",  "d > 2",       "n * d = 17.5",
                      "tenth = 0.1f", "tenth = 0.1",  "huge > 1f",  "b",           "b = TRUE",
                      "n IN ('7')",   "d LIKE '2._'", "padded = 7", "n <> padded", "n + 0 = padded",
                      "d < n"},
         .are_false = {"d = 2", "n = TRUE", "n <> TRUE", "word > 0", "word <> 0", "empty = 0",
                       "word + 1 > 0", "word >= word", "b = 'true'"},
         .are_unknown = {"n", "n = missing"}});
}

TEST(Like, AnUnderscoreIsOneCharacter) {
    for (const std::string middle : {"b", "\n", "é", "€", "😀", "\xff", "\xfe", "\x80", "\xe2"}) {
        const std::string text = "a" + middle + "c";
        expect(TestFrame({{"s", std::string_view(text)}}),
               {.are_true = {"s LIKE 'a_c'", "s LIKE '%_c'", "s LIKE 'a%'"},
                .are_false = {"s LIKE 'a__c'", "s LIKE '%____'", "s LIKE 'ac'"}});
    }
}

TEST(Like, EachMalformedByteIsACharacter) {
    // Cut short, overlong, a surrogate, and beyond U+10FFFF.
    for (const auto text :
         {"\xf0\x9f\x98"sv, "\xc0\xaf"sv, "\xed\xa0\x80"sv, "\xf4\x90\x80\x80"sv}) {
        expect(TestFrame({{"s", text}}), {.are_true = {"s LIKE '" + repeat("_", text.size()) + "'"},
                                          .are_false = {"s LIKE '_'", "s LIKE '%/%'"}});
    }
}

TEST(Like, Escapes) {
    expect(TestFrame({{"s", "5%_!x"sv}}),
           {.are_true = {"s LIKE '5!%!_!!x' ESCAPE '!'", "s LIKE '5é%é_%' ESCAPE 'é'",
                         "s LIKE '%!x' ESCAPE '!'", "s LIKE '5%%___' ESCAPE '%'"},
            .are_false = {"s LIKE '!%%' ESCAPE '!'", "s LIKE '5\\%%'", "s LIKE '%!' ESCAPE '!'"}});
}

TEST(Like, ManyRunsDoNotMultiplyTheWork) {
    const std::string text(30000, 'a');
    EXPECT_FALSE(matches("s LIKE '" + repeat("%a", 4000) + "%b'",
                         TestFrame({{"s", std::string_view(text)}})));
}

TEST(Selector, ErrorsGiveTheColumnAndWhatWasExpected) {
    const std::vector<std::pair<std::string, std::string>> cases = {
        {"é = '€' AND", "12: expected an identifier, a literal or '('"},
        {"a = NULL", "5: expected an identifier, a literal or '('"},
        {"a = ‘x’", "5: expected an identifier, a literal or '('"},
        {"a != 1", "3: expected an operator or the end"},
        {"(a = 1 b", "8: expected an operator or ')'"},
        {"a = 'x", "7: expected a closing quote"},
        {"a IS 1", "6: expected NULL or NOT NULL"},
        {"a IS NOT", "9: expected NULL"},
        {"a NOT = 1", "7: expected BETWEEN, IN or LIKE"},
        {"a BETWEEN 1 OR 2", "13: expected AND"},
        {"a IN 'x'", "6: expected '('"},
        {"a IN ('x' 'y')", "11: expected ',' or ')'"},
        {"a IN (1)", "7: expected a string in single quotes"},
        {"a LIKE 'x' ESCAPE 'ab'", "19: expected a string of one character"},
        {"a + 1 LIKE 'x'", "1: expected an identifier before LIKE"},
        {"a > 'x'", "5: expected a number, not a string"},
        {"a AND (b + 1)", "7: expected a condition, not a number"},
        {"-TRUE = a", "2: expected a number, not a condition"},
        {"a = 08", "5: expected only octal digits after a leading 0"},
        {"a = 9223372036854775808", "5: expected a number in the range of long"},
        {"a = 1e39f", "5: expected a number in the range of float"},
        {"a = 1e999", "5: expected a number in the range of double"},
        {"é = '\xff'", "6: expected UTF-8"},
    };
    for (const auto& [selector, error] : cases) {
        EXPECT_EQ(error_of(selector), error) << selector;
    }
}

TEST(Selector, WorksUpToItsLimitsAndNoFurther) {
    const TestFrame frame({{"a", true}, {"n", 1}});
    const std::string longest = "a" + std::string(wire::selector_bytes_max - 1, ' ');
    EXPECT_TRUE(matches(longest, frame));
    EXPECT_EQ(error_of(longest + " "), "8193: expected at most 8192 bytes");

    EXPECT_TRUE(matches(repeat("(", nesting_max) + "a" + repeat(")", nesting_max), frame));
    EXPECT_TRUE(matches(repeat("(NOT a) OR ", 100) + "a", frame));
    EXPECT_EQ(error_of(repeat("(", 8000)), "65: expected at most 64 levels of nesting");
    EXPECT_EQ(error_of(repeat("-", 8000)), "65: expected at most 64 levels of nesting");
    EXPECT_EQ(error_of(repeat("NOT ", 2000)), "257: expected at most 64 levels of nesting");

    EXPECT_TRUE(matches(repeat("n+", terms_max - 2) + "n=1023", frame));
    EXPECT_EQ(error_of(repeat("n+", terms_max - 1) + "n=1"),
              "2049: expected at most 1024 identifiers and literals");
    EXPECT_FALSE(matches("n IN (" + repeat("'',", 2000) + "'')", frame));
}

Properties properties_of(const nlohmann::json& object) {
    Properties properties;
    for (const auto& [name, property] : object.get_ref<const nlohmann::json::object_t&>()) {
        const nlohmann::json& value = property.at("value");
        if (property.at("type") == "string") {
            properties.emplace_back(name, std::string_view(value.get_ref<const std::string&>()));
        } else if (property.at("type") == "bool") {
            properties.emplace_back(name, value.get<bool>());
        } else if (property.at("type") == "long") {
            properties.emplace_back(name, value.get<std::int64_t>());
        } else {
            properties.emplace_back(name, value.get<double>());
        }
    }
    return properties;
}

TEST(Selector, AgreesWithActiveMqsRecordedVerdicts) {
    const char* chosen = std::getenv("TRUNKLINE_SELECTOR_CASES");
    const std::string path = chosen != nullptr ? chosen : "../shared/selector-cases.jsonl";
    std::ifstream file(path);
    if (!file) {
        GTEST_SKIP() << "no cases at " << path << "; set TRUNKLINE_SELECTOR_CASES";
    }
    std::size_t count = 0;
    for (std::string line; std::getline(file, line); ++count) {
        const auto recorded = nlohmann::json::parse(line);
        const std::string selector = recorded.at("selector");
        const TestFrame frame(properties_of(recorded.at("properties")), {""},
                              {.priority = recorded.at("priority").get<std::uint8_t>()});
        std::string verdict = "invalid";
        if (Filter::compile(selector).filter) {
            verdict = matches(selector, frame) ? "match" : "no_match";
        }
        EXPECT_EQ(verdict, recorded.at("expect").get<std::string>()) << line;
    }
    EXPECT_GE(count, 600U);
}

} // namespace

} // namespace trunkline::dataplane::selector
