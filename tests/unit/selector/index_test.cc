#include "base/text/utf8.hh"
#include "dataplane/match/term_index.hh"
#include "tests/unit/allocations.hh"
#include "tests/unit/selector/fixtures.hh"

#include <gtest/gtest.h>
#include <hs.h>
#include <malloc.h>
#include <rapidcheck/gtest.h>

#include <functional>
#include <set>
#include <thread>

namespace trunkline::dataplane::selector {
namespace {

using namespace std::string_view_literals;
using Strings = std::vector<std::string>;

/// How many of 1,000 selectors, each `shape` with its number for every #, the interpreter is given.
std::size_t count_candidates(const std::string& shape, const Properties& properties) {
    std::vector<std::shared_ptr<const Filter>> filters;
    std::vector<const Program*> programs;
    for (int i = 0; i < 1000; ++i) {
        std::string selector;
        for (const char c : shape) {
            selector += c == '#' ? std::to_string(i) : std::string(1, c);
        }
        programs.push_back(&filters.emplace_back(filter_of(selector))->program());
    }
    const TermChooser chooser(programs);
    std::vector<std::vector<Term>> terms;
    std::size_t count = 0;
    for (const Program* program : programs) {
        count += terms.emplace_back(chooser.choose(*program)).empty() ? 1 : 0;
    }
    const TermIndex index(terms);
    TermIndex::Scratch scratch = index.make_scratch();
    index.any_candidate(TestFrame(properties).subject().frame, scratch, [&](std::uint32_t) {
        ++count;
        return false;
    });
    return count;
}

TEST(TermIndex, FindsEachSelectorByItsRarestTerm) {
    const Properties properties = {{"type", "x"sv}, {"id", "123"sv},
                                   {"n", 123},      {"untyped", wire::Untyped{"123"}},
                                   {"p123", true},  {"s", "sensor-123-temperature"sv}};
    for (const char* shape :
         {"type = 'x' AND id = '#'", "'#' = id AND n > 0 AND type = 'x'", "n = #", "n = #.0",
          "untyped = #", "p#", "id IN ('#', 'a#')", "type = 'x' AND (id = 'a#' OR n = #)",
          "s LIKE 'sensor-#-%'", "s LIKE '%-#-%' AND type = 'x'", "s LIKE 'sensor%-#-temperature'",
          "s LIKE 'sensor%' AND id LIKE '#'", "n BETWEEN # AND #.5",
          "untyped >= # AND type = 'x' AND #.5 > untyped", "n >= # AND n <= # OR n < -1"}) {
        EXPECT_EQ(count_candidates(shape, properties), 1U) << shape;
    }
    EXPECT_EQ(count_candidates("n > #.5", properties), 123U);
    EXPECT_EQ(count_candidates("id = '#' OR n + 1 > #", properties), 1000U);
}

TEST(FilterIndex, VisitsAnIdOnce) {
    const FilterIndex index({{7, filter_of("s LIKE '%a%' OR s IN ('aaa', 'aaa') OR n = 1")},
                             {9, filter_of("n = 1")},
                             {8, filter_of("")},
                             {9, filter_of("n > 0")}},
                            1);
    EXPECT_EQ(matches_of(index, TestFrame({{"s", "aaa"sv}, {"n", 1}, {"n", 1}})), (Ids{7, 8, 9}));
}

TEST(FilterIndex, InterpretsWhatHyperscanCannotCompile) {
    const std::vector<FilterEntry> entries = {{1, filter_of("s LIKE 'a%'")},
                                              {2, filter_of("s LIKE '%b'")}};
    hs_set_database_allocator([](std::size_t) -> void* { return nullptr; }, std::free);
    const bool is_failing = !Filter::compile("", "a").filter;
    const FilterIndex index(entries, 1);
    hs_set_database_allocator(nullptr, nullptr);
    EXPECT_TRUE(is_failing);
    EXPECT_EQ(matches_of(index, TestFrame({{"s", "ax"sv}})), Ids{1});
}

FilterSet mixed_set(std::size_t workers) {
    const std::vector<FilterEntry> indexed = {{1, filter_of("s LIKE '%b%'")},
                                              {2, filter_of("n = 2.5", "x+y$")},
                                              {3, filter_of("n * 2 > 4")},
                                              {4, filter_of("")}};
    return {
        std::make_shared<FilterIndex>(indexed, workers), {{5, filter_of("", "xy")}}, {4}, workers};
}

TEST(FilterSet, MatchesWithoutAllocating) {
    const FilterSet set = mixed_set(1);
    const TestFrame frame({{"s", "abc"sv}, {"n", wire::Untyped{"2.5"}}}, {"xx", "y"});
    std::size_t found = 0;
    const std::size_t allocations_before = allocation_count();
    const std::size_t bytes_before = mallinfo2().uordblks;
    Progress progress(std::pmr::null_memory_resource());
    Budget budget{work_per_turn};
    set.search(0, frame.subject(), FilterIndex::Wanted::all, progress, budget,
               [&](auto) { ++found; });
    EXPECT_EQ(allocation_count(), allocations_before);
    EXPECT_EQ(mallinfo2().uordblks, bytes_before);
    EXPECT_EQ(found, 4U);
}

TEST(FilterSet, WorkersMatchSideBySide) {
    const FilterSet set = mixed_set(2);
    const auto work = [&](std::size_t worker, const TestFrame& frame, const Ids& expected) {
        for (int i = 0; i < 20000; ++i) {
            ASSERT_EQ(matches_of(set, frame, worker), expected);
        }
    };
    const std::jthread other([&] { work(1, TestFrame({{"s", "b"sv}}, {"x", "y"}), {1, 5}); });
    work(0, TestFrame({{"s", "c"sv}, {"n", 2.5}}, {"y", "x"}), {3});
}

TEST(FilterSet, ACostlyFrameIsMatchedOverManyShortTurns) {
    std::vector<FilterEntry> indexed;
    Ids expected;
    for (std::uint32_t id = 0; id < 1000; ++id) {
        indexed.push_back(
            {id, filter_of(repeat("n + 0 > 5 OR ", 99) + "n = " + std::to_string(id % 4))});
        if (id % 4 == 3 && id != 7) {
            expected.push_back(id);
        }
    }
    expected.push_back(2000);
    const FilterSet set(std::make_shared<FilterIndex>(indexed, 1), {{2000, filter_of("n > 2")}},
                        {7}, 1);
    std::vector<Work> turns;
    EXPECT_EQ(matches_of(set, TestFrame({{"n", 3}}), 0, FilterIndex::Wanted::all, &turns),
              expected);
    EXPECT_GT(turns.size(), 10U);
    EXPECT_LT(std::ranges::max(turns), 2 * work_per_turn);
}

TEST(FilterSet, TheScanOfALongBodyPausesAndLeavesItsScannerToOthers) {
    const FilterSet set(nullptr, {{1, filter_of("", "^start.*end$")}, {2, filter_of("", "absent")}},
                        {}, 1);
    Strings parts(40, std::string(200 * kib, '.'));
    parts.front().replace(0, 5, "start");
    parts.back().append("end");
    const TestFrame large({}, parts);
    Progress progress(std::pmr::get_default_resource());
    Ids ids;
    int turns = 1;
    for (Budget budget{work_per_turn};
         !set.search(0, large.subject(), FilterIndex::Wanted::all, progress, budget,
                     [&](const FilterIndex::Match& match) { ids.push_back(match.id); });
         budget = {work_per_turn}, ++turns) {
        ASSERT_EQ(matches_of(set, TestFrame({}, {"absent end"})), Ids{2});
    }
    EXPECT_EQ(ids, Ids{1});
    EXPECT_GT(turns, 100);
}

TEST(FilterSet, AnEmptyOneMatchesNothing) {
    const TestFrame frame({});
    EXPECT_EQ(matches_of(FilterSet(), frame), Ids{});
    EXPECT_EQ(matches_of(FilterSet(nullptr, {{3, filter_of("")}}, {}, 1), frame), Ids{3});
}

TEST(BodyPattern, SeesTheWholeBodyAndNothingElse) {
    const FilterIndex index({{1, filter_of("", "needle")},
                             {2, filter_of("", "^ne.*le$")},
                             {3, filter_of("", "^$")},
                             {4, filter_of("", R"(\x00\xff)")},
                             {5, filter_of("", "topic")},
                             {6, filter_of("FALSE", "needle")}},
                            1);
    EXPECT_EQ(matches_of(index, TestFrame({}, {"", "ne", "e", "", "dle"})), (Ids{1, 2}));
    EXPECT_EQ(matches_of(index, TestFrame({}, {"a needle."})), Ids{1});
    EXPECT_EQ(matches_of(index, TestFrame({}, {"nee"})), Ids{});
    EXPECT_EQ(matches_of(index, TestFrame({}, {"dle"})), Ids{});
    EXPECT_EQ(matches_of(index, TestFrame({})), Ids{3});
    EXPECT_EQ(matches_of(index, TestFrame({}, {std::string(1, '\0'), "\xff"})), Ids{4});

    Strings largest(wire::body_bytes_max / (16 * kib), std::string(16 * kib, '.'));
    largest.end()[-2].replace(16 * kib - 3, 3, "nee");
    largest.back().replace(0, 3, "dle");
    EXPECT_EQ(matches_of(index, TestFrame({}, std::move(largest))), Ids{1});
}

TEST(BodyPattern, SaysWhyItIsRefused) {
    const auto error_of = [](std::string_view pattern) {
        return Filter::compile("", pattern).error.describe();
    };
    EXPECT_TRUE(error_of("(a").starts_with("body pattern: Missing close parenthesis"));
    EXPECT_EQ(error_of(repeat("a", 1025)), "body pattern: expected at most 1024 bytes");
    for (const auto pattern : {"(*UTF8)a"sv, "(*UCP)(*UTF)a"sv, "(?i)(*UTF8)a"sv, "a\0b"sv}) {
        EXPECT_FALSE(Filter::compile("", pattern).filter) << pattern;
    }
}

// The generators draw from few names and values, so that selectors and frames often meet.

std::size_t below(std::size_t limit) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, limit));
}

template <typename T = std::string>
T one_of(const std::vector<T>& choices) {
    return choices[below(choices.size())];
}

std::string some_of(const Strings& pieces, std::size_t count_max) {
    std::string text;
    for (std::size_t count = below(count_max + 1); count > 0; --count) {
        text += one_of(pieces);
    }
    return text;
}

std::string any_name() {
    return one_of({"a", "a", "b", "b", "c", "JMSPriority", "JMSDeliveryMode", "JMSExpiration"});
}

std::string any_string() {
    return one_of({"''", "'a'", "'ab'", "'1'", "'true'", "'é'", "'NON_PERSISTENT'"});
}

std::string any_literal() {
    return below(3) == 0 ? any_string()
                         : one_of({"TRUE", "FALSE", "0", "-0.0", "1", "1L", "1f", "1.0", "4", "0.1",
                                   "0.1f", "16777217", "16777216f", "16777217.", "9007199254740993",
                                   "9007199254740992."});
}

std::string any_order() {
    return one_of({" < ", " <= ", " > ", " >= "});
}

std::string any_number() {
    return one_of({"", "", "-"}) +
           one_of({"0", "1", "1f", "0.1", "0.1f", "16777216", "16777217", "16777216f", "16777217.",
                   "9007199254740993", "9007199254740992."});
}

std::string any_selector(int depth) {
    switch (below(depth > 0 ? 16 : 9)) {
    case 8:
        return any_name() + any_order() + any_number();
    case 7:
        return any_number() + any_order() + any_name();
    case 0:
        return any_name() + one_of({" = ", " = ", " <> "}) + any_literal();
    case 1:
        return any_literal() + " = " + any_name();
    case 2:
        return any_name() +
               one_of({"", " IS NULL", " > 0", " = b", " + 1 = 2", " BETWEEN 0 AND 1"});
    case 3:
        return any_name() + one_of({"", " NOT"}) + " IN (" + any_string() + "," + any_string() +
               ")";
    case 4:
    case 5:
    case 6:
        return any_name() + one_of({"", "", " NOT"}) + " LIKE '" +
               some_of({"%", "%", "_", "a", "b", "é", "PERSISTENT", "abababab"}, 4) + "'";
    case 9:
        return "NOT (" + any_selector(depth - 1) + ")";
    default:
        return "(" + any_selector(depth - 1) + one_of({" AND ", " OR "}) + any_selector(depth - 1) +
               ")";
    }
}

wire::PropertyValue any_value() {
    const auto text = one_of<std::string_view>({"", "a", "ab", "aéb", "é", "\xc3", "a\xff", "1",
                                                "1.0", "-0", "0.1", "true", "16777217",
                                                "9007199254740993", "ababababab", "PERSISTENT"});
    if (below(2) == 0) {
        return one_of<wire::PropertyValue>({text, wire::Untyped{text}});
    }
    return one_of<wire::PropertyValue>({true, false, std::int8_t{1}, std::int16_t{0}, 1, 16777217,
                                        std::int64_t{9007199254740993}, 1.F, -0.F, 0.1F, 16777216.F,
                                        0.1, 1., 16777217., 9007199254740992.});
}

std::vector<FilterEntry> any_entries(std::size_t count_max) {
    std::vector<FilterEntry> entries(below(count_max + 1));
    for (FilterEntry& entry : entries) {
        const std::string selector = below(20) == 0 ? "" : any_selector(static_cast<int>(below(4)));
        entry = {static_cast<std::uint32_t>(below(60)),
                 filter_of(selector, below(12) == 0 ? one_of({"x", "xy", "yxx"}) : "")};
        RC_LOG() << entry.id << ": " << selector << '\n';
    }
    return entries;
}

/// The body patterns are plain strings.
Ids matches_one_by_one(const std::vector<FilterEntry>& entries, const TestFrame& frame,
                       const std::string& body) {
    std::set<std::uint32_t> ids;
    for (const auto& [id, filter] : entries) {
        if (filter->selects(frame.subject().frame) &&
            body.find(filter->body_pattern()) != std::string::npos) {
            ids.insert(id);
        }
    }
    return {ids.begin(), ids.end()};
}

RC_GTEST_PROP(FilterSet, ItAndItsIndexAgreeWithTheFiltersOneByOne, ()) {
    const std::vector<FilterEntry> indexed = any_entries(40);
    const std::vector<FilterEntry> added = any_entries(5);
    Ids removed(below(10));
    std::ranges::generate(removed, [] { return static_cast<std::uint32_t>(below(60)); });
    const auto index = std::make_shared<FilterIndex>(indexed, 2);
    const FilterSet set(index, added, removed, 2);

    std::vector<FilterEntry> current = added;
    std::ranges::copy_if(indexed, std::back_inserter(current), [&](const FilterEntry& entry) {
        return std::ranges::count(removed, entry.id) == 0 &&
               std::ranges::count(added, entry.id, &FilterEntry::id) == 0;
    });
    for (int i = 0; i < 20; ++i) {
        const Strings names = {any_name(), any_name(), any_name()};
        Properties properties;
        for (const std::string& name : names) {
            properties.emplace_back(name, any_value());
        }
        const Strings body = {some_of({"x", "y"}, 2), some_of({"x", "y"}, 2)};
        const TestFrame frame(properties, body, {.priority = one_of<std::uint8_t>({0, 1, 4})});
        const std::size_t worker = below(2);

        const Ids of_index = matches_one_by_one(indexed, frame, body[0] + body[1]);
        RC_ASSERT(matches_of(*index, frame, worker) == of_index);
        RC_ASSERT(index->any_match(worker, frame.subject()) == !of_index.empty());
        const Ids of_set = matches_one_by_one(current, frame, body[0] + body[1]);
        RC_ASSERT(matches_of(set, frame, worker) == of_set);
        RC_ASSERT(matches_of(set, frame, worker, FilterIndex::Wanted::one).empty() ==
                  of_set.empty());
    }
}

/// Both are lists of characters.
bool is_like_by_definition(std::span<const std::string> text,
                           std::span<const std::string> pattern) {
    if (pattern.empty()) {
        return text.empty();
    }
    if (pattern[0] == "%") {
        return is_like_by_definition(text, pattern.subspan(1)) ||
               (!text.empty() && is_like_by_definition(text.subspan(1), pattern));
    }
    return !text.empty() && (pattern[0] == "_" || pattern[0].back() == text[0].back()) &&
           is_like_by_definition(text.subspan(1), pattern.subspan(1));
}

RC_GTEST_PROP(Like, AgreesWithItsDefinition, ()) {
    // Each character has a last byte of its own, and no two join into another.
    const auto draw = [](const Strings& characters, std::string& joined) {
        Strings drawn(below(7));
        for (std::string& character : drawn) {
            character = one_of(characters);
            joined += character;
        }
        return drawn;
    };
    std::string selector = "s LIKE '";
    const Strings pattern = draw({"%", "%", "%", "_", "_", "a", "a", "€", "😀", "!%"}, selector);
    const auto filter = filter_of(selector + "' ESCAPE '!'");
    const FilterIndex index({{1, filter}}, 1);
    for (int i = 0; i < 50; ++i) {
        std::string value;
        const Strings text = draw({"a", "a", "a", "€", "😀", "%", "\n", "\xff", "\xe2"}, value);
        const TestFrame frame({{"s", std::string_view(value)}});
        const bool expected = is_like_by_definition(text, pattern);
        RC_ASSERT(filter->selects(frame.subject().frame) == expected);
        RC_ASSERT(index.any_match(0, frame.subject()) == expected);
    }
}

RC_GTEST_PROP(Selector, ADamagedOneCompilesOrHasAColumn, ()) {
    std::string selector = any_selector(3);
    selector.replace(
        below(selector.size()), below(4),
        some_of({"(", ")", "'", "-", "0x", ".", "e", "_", " NOT ", " IN ", "\xe2"}, 3));
    const auto [filter, error] = Filter::compile(selector);
    RC_ASSERT((filter || (error.column >= 1 && error.column <= count_characters(selector) + 1)));
}

} // namespace

} // namespace trunkline::dataplane::selector
