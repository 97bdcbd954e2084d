#include "services/query/engine/query.hh"

#include "services/query/engine/event_json.hh"
#include "tests/unit/query/recomputation.hh"

#include <gtest/gtest.h>

namespace trunkline::gateway::query::test {
namespace {

using namespace std::chrono_literals;
using Texts = std::vector<std::string>;

/// A query on a fake clock, which jumps from one deadline to the next.
struct Bench {
    Bench(std::string_view attributes, const std::string& text, Limits limits = {1000, 16 * mib})
        : plan(parse_query(text, parse_attributes(attributes))), query(plan, limits, skips) {}

    void collect() {
        while (query.has_result()) {
            if (const auto result = query.take_result()) {
                results.emplace_back(now.time_since_epoch() / 1ms, result->values);
            }
        }
    }

    void run_until(Duration time) {
        while (query.deadline() <= Time(time)) {
            now = query.deadline();
            query.advance(now);
            collect();
        }
        now = Time(time);
    }

    void push(Row values) {
        query.push({std::move(values)}, now);
        collect();
    }

    /// The results since the last call, without their wrappers.
    Texts feed(std::string_view json) {
        const Decoded decoded = decode_events(json, plan.input.attributes);
        EXPECT_EQ(decoded.problem, "");
        for (const Row& values : decoded.events) {
            push(values);
        }
        Texts texts;
        for (const auto& [at_ms, values] : std::exchange(results, {})) {
            const std::string text = encode_event(values, plan.output.attributes);
            texts.push_back(text.substr(10, text.size() - 12));
        }
        return texts;
    }

    Plan plan;
    Skips skips;
    Query query;
    Time now{};
    std::vector<std::pair<std::int64_t, Row>> results;
};

void expect_near(const Value& got, std::optional<double> wanted) {
    ASSERT_EQ(is_null(got), !wanted);
    if (wanted) {
        EXPECT_NEAR(std::get<double>(got), *wanted, 1e-9);
    }
}

void expect_equal(const Row& got, const Statistics& wanted) {
    const Row exact{wanted.last.room, wanted.last.n, wanted.count, wanted.sum_of_n,
                    wanted.greatest_n};
    EXPECT_TRUE(std::equal(exact.begin(), exact.end(), got.begin()));
    expect_near(got[5], wanted.mean);
    expect_near(got[6], wanted.sum);
    expect_near(got[7], wanted.least);
    expect_near(got[8], wanted.greatest);
    expect_near(got[9], wanted.deviation);
}

/// Returns how many results it compared.
std::size_t compare(const std::string& window, Recomputation slow, unsigned seed) {
    const bool is_choosy = seed % 2 == 0;
    const std::string text =
        std::string("from S") + (is_choosy ? "[n % 5 != 0 and (floor == 0 or n > 0)]" : "") +
        window +
        " select room, n, count() as events, sum(n) as total, max(n) as top, avg(v) as mean,"
        " sum(v) as `sum`, min(v) as least, max(v) as most, stdDev(v) as spread" +
        (slow.is_grouped ? " group by room, floor" : "") +
        (is_choosy ? " having total > 40 * events" : "") + " insert into T";
    SCOPED_TRACE(text + ", seed " + std::to_string(seed));

    Bench bench("room string, floor int, n long, v double", text);
    for (const Reading& reading : seeded_readings(seed, 400)) {
        bench.run_until(reading.at_ms * 1ms);
        bench.push({reading.room, reading.floor, reading.n,
                    reading.value ? Value(*reading.value) : Value()});
        if (!is_choosy || (reading.n % 5 != 0 && (reading.floor == 0 || reading.n > 0))) {
            slow.input.push_back(reading);
        }
    }
    bench.run_until(1h);

    std::vector<Statistics> wanted = slow.results();
    std::erase_if(
        wanted, [&](const Statistics& one) { return is_choosy && one.sum_of_n <= 40 * one.count; });
    EXPECT_EQ(bench.results.size(), wanted.size());
    for (std::size_t i = 0; i < wanted.size() && !testing::Test::HasFailure(); ++i) {
        EXPECT_EQ(bench.results[i].first, wanted[i].at_ms);
        expect_equal(bench.results[i].second, wanted[i]);
    }
    EXPECT_TRUE(!slow.is_timed || bench.query.window().memory_bytes() == 0);
    return wanted.size();
}

TEST(Query, EqualsARecomputationOnSeededInput) {
    const std::vector<std::pair<std::string, Recomputation>> windows{
        {"#window.timeBatch(1 sec 500 millisec)", {true, true, 1500}},
        {"#window.timeBatch(20)", {true, true, 20}},
        {"#window.time(1 sec)", {false, true, 1000}},
        {"#window.time(10 milliseconds)", {false, true, 10}},
        {"#window.lengthBatch(37)", {true, false, 37}},
        {"#window.lengthBatch(1)", {true, false, 1}},
        {"#window.length(50)", {false, false, 50}},
        {"#window.length(1)", {false, false, 1}},
        {"", {false, false, INT64_MAX}}};
    std::size_t compared = 0;
    for (auto [window, slow] : windows) {
        for (unsigned seed = 1; seed <= 8; ++seed) {
            slow.is_grouped = seed > 4;
            const std::size_t results = compare(window, slow, seed);
            EXPECT_GT(results, 0U) << window;
            compared += results;
        }
    }
    std::cout << "compared " << compared << " results\n";
}

TEST(Query, AnOutlierLeavesNoTraceAndALargeOffsetCostsNoPrecision) {
    Bench bench("v double",
                "from S#window.length(2) select sum(v) as s, stdDev(v) as d insert into T");
    EXPECT_EQ(bench.feed(R"([{"v":1e300},{"v":1},{"v":2}])").back(), R"("s":3.0,"d":0.5)");
    EXPECT_EQ(bench.feed(R"([{"v":1e14},{"v":100000000000002}])").back(),
              R"("s":200000000000002.0,"d":1.0)");
    EXPECT_EQ(bench.feed(R"([{"v":1e308},{"v":1e308}])").back(), R"("s":null,"d":0.0)");
}

TEST(Query, ABatchWithoutAggregatesGivesEveryEventOrEachGroupsLast) {
    constexpr auto events = R"([{"k":1,"v":1},{"k":2,"v":2},{"k":1,"v":3},{"k":1,"v":4}])";
    EXPECT_EQ(
        Bench("k int, v int", "from S#window.lengthBatch(3) select v insert into T").feed(events),
        (Texts{R"("v":1)", R"("v":2)", R"("v":3)"}));
    EXPECT_EQ(
        Bench("k int, v int", "from S#window.lengthBatch(3) select v group by k insert into T")
            .feed(events),
        (Texts{R"("v":3)", R"("v":2)"}));
}

TEST(Query, HavingSeesResultsFirstThenInputsAndAggregates) {
    Bench bench("k int, v int",
                "from S#window.lengthBatch(2) select sum(v) as v "
                "having v == 5 and S.v == 3 and min(v) == 2 and k == 1 insert into T");
    EXPECT_EQ(bench.feed(R"([{"k":1,"v":2},{"k":1,"v":3},{"k":1,"v":5},{"k":1,"v":3}])"),
              Texts{R"("v":5)"});
}

TEST(Query, KeepsTheBeatWhenItIsToldTheTimeLate) {
    Bench bench("v int", "from S#window.timeBatch(1 sec) select sum(v) as s insert into T");
    bench.feed(R"({"v":1})");
    bench.now += 3300ms;
    EXPECT_EQ(bench.feed(R"({"v":2})"), Texts{R"("s":1)"});
    EXPECT_EQ(bench.query.deadline(), Time(4s));
}

TEST(Query, GroupsAndMemoryAreBoundedAndTheWindowRecovers) {
    constexpr std::int64_t flood = 2000;
    for (const std::string window : {"#window.timeBatch(1 sec)", "#window.time(1 sec)",
                                     "#window.lengthBatch(2000)", "#window.length(2000)", ""}) {
        for (const auto& [limits, reason] : {std::pair{Limits{10, 16 * mib}, Skip::too_many_groups},
                                             {Limits{10'000, 64 * kib}, Skip::window_full}}) {
            SCOPED_TRACE(window + " " + std::string(name_of(reason)));
            Bench bench("k long",
                        "from S" + window + " select k, count() as n group by k insert into T",
                        limits);
            std::size_t most_groups = 0;
            for (std::int64_t key = 0; key < flood; ++key) {
                bench.push({key});
                most_groups = std::max(most_groups, bench.query.window().groups());
                ASSERT_LE(bench.query.window().memory_bytes(), limits.memory_bytes);
            }
            EXPECT_LE(most_groups, limits.groups_max);
            EXPECT_EQ(bench.skips[reason].get(), flood - most_groups);

            bench.run_until(5s);
            const std::int64_t key = window.empty() ? 0 : -1;
            for (std::int64_t i = 0; i < flood; ++i) {
                bench.push({key});
            }
            bench.run_until(10s);
            EXPECT_TRUE(bench.results.back().second[0] == Value(key));
            EXPECT_GT(std::get<std::int64_t>(bench.results.back().second[1]), 400);
        }
    }
}

TEST(Language, ComputesAsSiddhiDoes) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"1 + 2 * 3 - 4", "3"},
        {"(1 + 2) * -i", "-21"},
        {"10 - 2 -3", "5"},
        {"i / 2", "3"},
        {"-i % 4", "-3"},
        {"i / 2.0", "3.5"},
        {"d % 2", "0.5"},
        {"i / 0", "null"},
        {"d / 0", "null"},
        {"2147483647 + 1", "-2147483648"},
        {"2147483647 + 1L", "2147483648"},
        {"-9223372036854775808L / -1", "-9223372036854775808"},
        {"-9223372036854775808L % -1", "0"},
        {"l", "9007199254740993"},
        {"l > 9007199254740992L", "true"},
        {"f", "0.1"},
        {"f == 0.1f", "true"},
        {"f == 0.1", "false"},
        {"f + 1", "1.1"},
        {"1e2 + .5D", "100.5"},
        {"z + 1", "null"},
        {"z == z or z < 1 or z >= 1", "false"},
        {"z != 1", "true"},
        {"z is null and not i is null", "true"},
        {"true or true and false", "true"},
        {"not b == false", "true"},
        {"i <= 7 == d > 2", "true"},
        {"s == \"it's\" and s != 'é'", "true"},
        {"S.i + `i`", "14"},
        {"sum(i) / count(*)", "7"},
        {"avg(i)", "7.0"},
        {"max(f)", "0.1"},
        {"sum(z)", "null"},
        {"count(z)", "1"},
        {"STDDEV(i * 2)", "0.0"}};
    for (const auto& [expression, result] : cases) {
        Bench bench("i int, l long, f float, d double, s string, b bool, z int",
                    "from S select " + expression + " as x insert into T");
        EXPECT_EQ(bench.feed(R"({"i":7,"l":9007199254740993,"f":0.1,"d":2.5,"s":"it's","b":true,)"
                             R"("z":null})"),
                  Texts{"\"x\":" + result})
            << expression;
    }
}

TEST(Language, TakesAQueryAsPeopleWriteIt) {
    Bench bench(" v DOUBLE ,\n min Int ",
                "\xef\xbb\xbf-- a note\r\n@info(name = 'q')\r\nFROM `in-1` [v > 0] #[min > 0]\r\n"
                "  #Window.lengthbatch ( 1 ) /* all */ Insert Current Events Into Out ;\r\n-- end");
    EXPECT_EQ(bench.plan.input.name, "in-1");
    EXPECT_EQ(bench.plan.output.name, "Out");
    EXPECT_EQ(bench.feed(R"([{"v":1,"min":0},{"v":0,"min":1},{"v":1,"min":1}])"),
              Texts{R"("v":1.0,"min":1)"});
    EXPECT_EQ(
        Bench("v int", "from S#window.time(1 week 2 DAYS 1 hour 3 min 4 seconds) insert into T")
            .plan.window.period,
        9 * 24h + 1h + 3min + 4s);
}

std::string refusal_of(std::string_view attributes, std::string_view text) {
    try {
        parse_query(text, parse_attributes(attributes));
    } catch (const SyntaxError& error) {
        return error.what();
    }
    return "accepted";
}

TEST(Language, RefusesTheRestAtItsColumn) {
    // The ^ marks the place, and is taken out.
    const std::vector<std::pair<std::string, std::string>> cases{
        {"^", "expected from"},
        {"^define stream S (v int)", "'define' is not supported"},
        {"from ^every a=S -> b=S", "'every' is not supported"},
        {"from S#window.length(2) ^join R", "'join' is not supported"},
        {"from S#window.length(2)^[v > 1] insert into T", "expected select"},
        {"from S#^log() insert into T", "expected window"},
        {"from S#window.^sort(2, v) insert into T", "expected time, timeBatch"},
        {"from S#window.timeBatch(1 sec^, 0)", "one whole number or time"},
        {"from S#window.time(1^.5 sec)", "one whole number or time"},
        {"from S#window.time(5 ^ms)", "expected millisec"},
        {"from S#window.time(^0 sec)", "from 1 millisec"},
        {"from S#window.time(^99999999999999999999999 years)", "to 1 year"},
        {"from S#window.length(5 ^sec)", "no unit"},
        {"from S#window.length(^-1)", "a whole number"},
        {"from S[v ^= 1]", "expected '=='"},
        {"from S[^v + 1]", "expected a condition"},
        {"from S[v > ^]", "expected an attribute"},
        {"from S[^not v > 1]", "in parentheses"},
        {"from S[s ^< 'a']", "cannot take string and string"},
        {"from S[v > 1 ^and s]", "cannot take bool and string"},
        {"from S[s == 'a]^", "closing quote"},
        {"from S[s == ^‘a’]", "curly quote"},
        {"from S[v ^in Table]", "'in' is not supported"},
        {"from S[^avg(v) > 1]", "cannot be in a filter"},
        {"from S[v > ^1e999]", "out of range"},
        {"from S select ^V insert into T", "no attribute named V"},
        {"from S select ^R.v insert into T", "expected S"},
        {"from S select ^avg(v) insert into T", "add 'as NAME'"},
        {"from S select ^avg(s) as a insert into T", "needs a number"},
        {"from S select ^avg() as a insert into T", "needs a number"},
        {"from S select avg(^max(v)) as a insert into T", "another aggregate"},
        {"from S select ^math:abs(v) as a insert into T", "the only functions"},
        {"from S select v, s as ^v insert into T", "already"},
        {"from S select v group by ^x insert into T", "no attribute named x"},
        {"from S select v ^order by v insert into T", "'order' is not supported"},
        {"from S select v ^output every 1 sec insert into T", "'output' is not supported"},
        {"from S select v insert ^expired events into T", "'expired' is not supported"},
        {"from S insert into T; ^from T insert into U", "the end of the query"},
        {"from S[" + std::string(64, '(') + "^" + std::string(4000, '('), "64 deep"},
        {std::string(8 * kib, ' ') + "^from S insert into T", "8 KiB"},
        {"from S[s == '^\xff']", "UTF-8"}};
    for (auto [text, problem] : cases) {
        const std::size_t place = text.find('^');
        const std::string refusal = refusal_of("v int, s string", text.erase(place, 1));
        EXPECT_TRUE(refusal.starts_with("column " + std::to_string(place + 1) + ": ") &&
                    refusal.find(problem) != std::string::npos)
            << text.substr(0, 80) << " gave " << refusal;
    }
    EXPECT_EQ(refusal_of("s string", "from S\r\n[s == 'é' ?"),
              "line 2, column 11: expected an operator or ']'");
    EXPECT_EQ(refusal_of("v int, o object", ""),
              "column 10: expected string, int, long, float, double or bool");
    EXPECT_EQ(refusal_of("v int, v int", ""), "column 8: there is already an attribute named v");
}

TEST(Language, AMangledQueryIsRefusedOrRuns) {
    const Texts words{
        "from", "S",     "[",  "not",      "(",      "v",   ">",  "-", "1",      ")",    "or", "s",
        "is",   "null",  "]",  "#window.", "length", "(",   "2",  ")", "select", "S",    ".",  "s",
        ",",    "avg",   "(",  "v",        "*",      "2.5", ")",  "%", "count",  "(",    ")",  "as",
        "a",    "group", "by", "s",        "having", "a",   "!=", "v", "insert", "into", "T"};
    std::mt19937 random(1);
    unsigned accepted = 0;
    for (int round = 0; round < 4000; ++round) {
        std::string text;
        for (const std::string& word : words) {
            const auto luck = random() % 90;
            text += luck == 0 ? "" : (luck > 1 ? word : words[random() % words.size()]) + " ";
        }
        if (refusal_of("v int, s string", text) == "accepted") {
            Bench("v int, s string", text).feed(R"([{"v":-3,"s":"a"},{"v":null,"s":null}])");
            ++accepted;
        }
    }
    EXPECT_GT(accepted, 1000U);
    EXPECT_LT(accepted, 3000U);
}

TEST(Events, AreReadWithOrWithoutTheWrapperAndBadOnesAreNamed) {
    const Attributes attributes = parse_attributes("event string, n int");
    const Decoded mixed = decode_events(
        R"([{"event":{"event":"a","n":1}}, 5, {"n":-2,"event":7,"more":[]}])", attributes);
    EXPECT_TRUE(mixed.events == (std::vector<Row>{{"a", 1}, {"7", -2}}));
    EXPECT_EQ(mixed.bad_events, 1U);

    const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
    const std::vector<std::pair<std::string, std::string>> cases{
        {"", "line 1, column 1: expected a JSON object"},
        {"not JSON", "line 1, column 1: expected a JSON object"},
        {deep, "line 1, column 2: expected a JSON object"},
        {"[", "line 1, column 2: expected an event or ]"},
        {R"([{"event":"a","n":1)", "line 1, column 20: expected , or }"},
        {R"({'n':1})", "line 1, column 2: expected a name in double quotes"},
        {"{\n\"é\" 1}", "line 2, column 5: expected :"},
        {R"({"n":})", "line 1, column 6: expected a value"},
        {R"({"n":1,"event":"a\"})", "line 1, column 21: expected , or }"},
        {R"({"n":1,"event":"\x"})", "line 1, column 16: event is not a JSON string"},
        {R"({"n":1,"event":None})", "line 1, column 16: event is not a JSON string"},
        {R"({"event":"a"})", "line 1, column 1: n is missing"}};
    for (const auto& [text, problem] : cases) {
        const Decoded decoded = decode_events(text, attributes);
        EXPECT_EQ(decoded.problem, problem);
        EXPECT_TRUE(decoded.events.empty() && decoded.bad_events == 1);
    }
}

TEST(Events, AValueIsReadInAnySpellingThatLosesNothing) {
    using Cases = std::vector<std::pair<std::string, std::optional<Value>>>;
    const std::optional<Value> bad;
    const std::optional<Value> null(std::in_place);
    const std::map<std::string, Cases> by_type{
        {"int",
         {{"3.0", 3},
          {"-3e2", -300},
          {R"(" +3")", 3},
          {"NaN", null},
          {"1.5", bad},
          {R"("")", bad},
          {"2147483648", bad},
          {"true", bad},
          {R"("1,000")", bad},
          {"[1]", bad}}},
        {"long",
         {{"9007199254740993.0", 9007199254740993},
          {"1e+18", 1000000000000000000},
          {"1e19", bad},
          {"18446744073709551615", bad}}},
        {"double",
         {{R"("20.5")", 20.5},
          {"100000000000000000000", 1e20},
          {"5e-324", 5e-324},
          {"1e-999", 0.0},
          {"-Infinity", null},
          {R"("NaN")", null},
          {"1e999", bad},
          {R"("20,5")", bad},
          {R"("20.5 C")", bad}}},
        {"float", {{"0.5", 0.5}, {"1e39", bad}}},
        {"bool", {{"false", false}, {R"("True")", true}, {"1", bad}, {R"("yes")", bad}}},
        {"string",
         {{"1.10", "1.10"},
          {"true", "true"},
          {R"({"a":["}"]})", R"({"a":["}"]})"},
          {R"("\u00e9\ud83d\ude00\n\\")", "é😀\n\\"},
          {R"("\ud83d.")", "\ufffd."},
          {"\"\xb0"
           "C\"",
           "\ufffdC"},
          {"NaN", null},
          {R"("NaN")", "NaN"},
          {R"("\u12")", bad}}}};
    for (const auto& [type, cases] : by_type) {
        for (const auto& [text, value] : cases) {
            const Decoded decoded =
                decode_events(R"({"v":)" + text + "}", parse_attributes("v " + type));
            EXPECT_TRUE(decoded.events ==
                        (value ? std::vector<Row>{Row{*value}} : std::vector<Row>{}))
                << text << " as " << type << ": " << decoded.problem;
            EXPECT_EQ(decoded.bad_events, value ? 0 : 1) << text;
        }
    }
}

TEST(Events, ABadOneCostsNoOtherInItsFrame) {
    using namespace std::string_literals;
    const std::vector<std::pair<std::string, std::size_t>> bad_events_in{
        {"\xef\xbb\xbf{\"v\":1}\r\n{\"v\":2}\r\n\0"s, 0},
        {R"({"Event":{"v":1}}, {"v":2,"event":{"kind":"door"}},)", 0},
        {R"([{"v":0,"v":1,"x":NaN},{"v":2,"x":1e999},])", 0},
        {R"([{"v":1},{"v" 5},{'v':5},7,{"v":2}])", 3},
        {"{\"v\":1}\nboot: all is well\n{\"v\":2}", 1},
        {R"([{"v":1},{"v":2},{"v)", 1}};
    for (const auto& [text, bad_events] : bad_events_in) {
        const Decoded decoded = decode_events(text, parse_attributes("v int"));
        EXPECT_TRUE(decoded.events == (std::vector<Row>{{1}, {2}})) << text;
        EXPECT_EQ(decoded.bad_events, bad_events) << text;
    }
}

} // namespace
} // namespace trunkline::gateway::query::test
