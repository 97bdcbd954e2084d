// Input: a line of attributes, a line with a query, and then JSON events, a line each.

#include "services/query/engine/query.hh"

#include "services/query/engine/event_json.hh"
#include "tests/fuzz/harness.hh"

namespace trunkline::fuzz {
namespace {

using gateway::query::Decoded;
using gateway::query::Query;
using gateway::query::Row;

/// One query's results are the next one's events.
void read_results_back(Query& running, const gateway::query::Attributes& output) {
    while (running.has_result()) {
        if (const auto result = running.take_result()) {
            const Decoded again = decode_events(encode_event(result->values, output), output);
            require(again.events == std::vector<Row>{result->values});
        }
    }
}

bool run_query(const gateway::query::Plan& plan, std::string_view lines) {
    constexpr gateway::query::Limits limits{.groups_max = 4, .memory_bytes = 2 * kib};
    gateway::query::Skips skips;
    Query running(plan, limits, skips);
    Time now{};
    bool is_sound = true;
    while (!lines.empty()) {
        const std::vector<std::byte> text = alone(take_until(lines, '\n'));
        Decoded decoded = decode_events(text_of(text), plan.input.attributes);
        require(decoded.problem.empty() == (decoded.bad_events == 0));
        is_sound &= decoded.bad_events == 0;
        for (Row& values : decoded.events) {
            now += std::chrono::milliseconds(300);
            running.push({std::move(values)}, now);
            read_results_back(running, plan.output.attributes);
            require(running.window().groups() <= limits.groups_max);
            require(running.window().memory_bytes() <= limits.memory_bytes);
        }
    }
    running.advance(now + std::chrono::hours(1));
    read_results_back(running, plan.output.attributes);
    return is_sound;
}

} // namespace

bool query(std::string_view input) {
    const std::vector<std::byte> attributes = alone(take_until(input, '\n'));
    const std::vector<std::byte> text = alone(take_until(input, '\n'));
    try {
        return run_query(
            parse_query(text_of(text), gateway::query::parse_attributes(text_of(attributes))),
            input);
    } catch (const gateway::query::SyntaxError& error) {
        require(std::string_view(error.what()).find("column ") != std::string_view::npos);
        return false;
    }
}

} // namespace trunkline::fuzz
