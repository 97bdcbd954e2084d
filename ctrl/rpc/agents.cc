#include "ctrl/rpc/agents.hh"

#include <ranges>

namespace trunkline::ctrl {
namespace {

constexpr std::size_t given_bytes_max = mib;

/// So that one agent that hangs does not use up its tenant's budget.
constexpr std::size_t waiting_bytes_max = 4 * mib;

std::size_t weight_of(const Agents::Request& request) {
    return request.call.payload().size() + Budget::bookkeeping_bytes;
}

} // namespace

void Agents::attach(const AgentName& name, Deliver deliver, std::function<bool()> is_reading) {
    agents_.emplace(name, Agent{std::move(deliver), std::move(is_reading)});
    if (on_change) {
        on_change(name, true);
    }
}

void Agents::detach(const AgentName& name) {
    const Agent agent = std::move(agents_.extract(name).mapped());
    if (on_change) {
        on_change(name, false);
    }
    for (const auto& [id, request] : agent.given) {
        request.done({wire::Fault::unreachable, name.node + " went away before it answered"});
    }
    for (const Request& request : agent.waiting) {
        request.done({wire::Fault::no_such_node, "no such node: " + name.node});
    }
}

std::vector<AgentName> Agents::names() const {
    const auto keys = agents_ | std::views::keys;
    return {keys.begin(), keys.end()};
}

void Agents::offer(const AgentName& name, Request request, Time now) {
    Agent& agent = agents_.at(name);
    if (agent.waiting_bytes >= waiting_bytes_max) {
        request.done({wire::Fault::busy, "too many calls are waiting for " + name.node});
        return;
    }
    agent.waiting_bytes += weight_of(request);
    agent.waiting.push_back(std::move(request));
    give(agent, now);
}

// One that is past its deadline stops the line only until the next expire().
void Agents::give(Agent& agent, Time now) const {
    while (!agent.waiting.empty() && agent.waiting.front().deadline > now &&
           agent.given.size() < window_ && agent.given_bytes < given_bytes_max &&
           agent.is_reading()) {
        agent.last_id = std::max(agent.last_id + 1, 1U);
        Request& request = agent.given[agent.last_id] = std::move(agent.waiting.front());
        agent.waiting.pop_front();
        agent.waiting_bytes -= weight_of(request);
        agent.given_bytes += request.call.payload().size();
        request.call.set_timeout_ms(
            std::chrono::ceil<std::chrono::milliseconds>(request.deadline - now).count());
        agent.deliver(agent.last_id, request.call);
    }
}

void Agents::on_answer(const AgentName& name, std::uint32_t id, Outcome outcome, Time now) {
    Agent& agent = agents_.at(name);
    if (const auto request = agent.given.extract(id)) {
        agent.given_bytes -= request.mapped().call.payload().size();
        give(agent, now);
        request.mapped().done(std::move(outcome));
    }
}

std::size_t Agents::expire(Time now) {
    std::size_t count = 0;
    for (auto& [name, agent] : agents_) {
        count += std::erase_if(agent.waiting,
                               [now, &bytes = agent.waiting_bytes](const Request& request) {
                                   bytes -= request.deadline <= now ? weight_of(request) : 0;
                                   return request.deadline <= now;
                               });
        std::erase_if(agent.given, [now, &bytes = agent.given_bytes](const auto& entry) {
            bytes -= entry.second.deadline <= now ? entry.second.call.payload().size() : 0;
            return entry.second.deadline <= now;
        });
        give(agent, now);
    }
    return count;
}

} // namespace trunkline::ctrl
