#include "ctrl/rpc/agents.hh"

#include <ranges>

namespace trunkline::ctrl {
namespace {

constexpr std::size_t given_bytes_max = mib;

} // namespace

bool Agents::attach(const AgentName& name, Deliver deliver) {
    const bool is_new = agents_.try_emplace(name, Agent{std::move(deliver)}).second;
    if (is_new && on_change) {
        on_change(name, true);
    }
    return is_new;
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
    agent.waiting.push_back(std::move(request));
    give(agent, now);
}

// One that is past its deadline stops the line only until the next expire().
void Agents::give(Agent& agent, Time now) const {
    while (!agent.waiting.empty() && agent.waiting.front().deadline > now &&
           agent.given.size() < window_ && agent.given_bytes < given_bytes_max) {
        agent.last_id = std::max(agent.last_id + 1, 1U);
        Request& request = agent.given[agent.last_id] = std::move(agent.waiting.front());
        agent.waiting.pop_front();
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
                               [now](const Request& request) { return request.deadline <= now; });
        std::erase_if(agent.given, [now, &bytes = agent.given_bytes](const auto& entry) {
            bytes -= entry.second.deadline <= now ? entry.second.call.payload().size() : 0;
            return entry.second.deadline <= now;
        });
        give(agent, now);
    }
    return count;
}

} // namespace trunkline::ctrl
