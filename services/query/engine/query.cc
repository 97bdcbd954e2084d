#include "services/query/engine/query.hh"

namespace trunkline::gateway::query {

void Query::push(Event event, Time now) {
    advance(now);
    if (event.is_partial) {
        window_->note_gap(now);
    }
    const Scope scope{event.values};
    for (const Expression& filter : plan_.filters) {
        if (!is_true(evaluate_(filter, scope))) {
            return;
        }
    }
    Summaries summaries;
    summaries.reserve(plan_.aggregates.size());
    for (const Aggregate& aggregate : plan_.aggregates) {
        summaries.push_back(aggregate.summarise(
            aggregate.argument.empty() ? Value() : evaluate_(aggregate.argument, scope)));
    }
    window_->add({std::move(event), std::move(summaries)}, now);
}

std::optional<Event> Query::take_result() {
    const Tally tally = std::move(due_.front());
    due_.pop_front();
    Row aggregates;
    aggregates.reserve(plan_.aggregates.size());
    for (std::size_t i = 0; i < plan_.aggregates.size(); ++i) {
        aggregates.push_back(plan_.aggregates[i].result(tally.summaries[i]));
    }
    Event result{.depth = tally.event.depth + 1, .is_partial = tally.event.is_partial};
    result.values.reserve(plan_.selection.size());
    for (const Expression& selected : plan_.selection) {
        result.values.push_back(evaluate_(selected, {tally.event.values, aggregates}));
    }
    if (plan_.having.empty() ||
        is_true(evaluate_(plan_.having, {tally.event.values, aggregates, result.values}))) {
        return result;
    }
    return std::nullopt;
}

} // namespace trunkline::gateway::query
