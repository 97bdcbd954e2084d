#pragma once

#include "base/time.hh"
#include "ctrl/rpc/budget.hh"
#include "ctrl/rpc/outcome.hh"

#include "link.pb.h"

#include <deque>

namespace trunkline::ctrl {

struct AgentName {
    std::string tenant;
    std::string node;

    auto operator<=>(const AgentName&) const = default;
};

/// The clients that serve calls at this gateway. Each has a window of calls that it has been given,
/// and a queue behind that.
class Agents {
public:
    /// Gives the client a call. It must not call back.
    using Deliver = std::function<void(std::uint32_t id, const proto::Call& call)>;

    explicit Agents(unsigned window) : window_(window) {}

    /// The name must be free. Calls that expire free the window of an agent that reads nothing, so
    /// it is given more only while `is_reading`.
    void attach(const AgentName& name, Deliver deliver, std::function<bool()> is_reading);
    void detach(const AgentName& name);

    bool has(const AgentName& name) const { return agents_.contains(name); }
    std::vector<AgentName> names() const;
    bool has_calls(const AgentName& name) const {
        const Agent& agent = agents_.at(name);
        return !agent.waiting.empty() || !agent.given.empty();
    }

    /// Told of each agent that comes or goes.
    std::function<void(const AgentName& name, bool is_present)> on_change;

    struct Request {
        proto::Call call;
        Time deadline;
        Budget::Claim claim;
        Answered done;
    };
    /// For an agent that it has. A request is dropped without an answer at its deadline, which the
    /// caller's gateway watches too.
    void offer(const AgentName& name, Request request, Time now);
    void on_answer(const AgentName& name, std::uint32_t id, Outcome outcome, Time now);

    /// Returns how many requests it dropped.
    std::size_t expire(Time now);

private:
    struct Agent {
        Deliver deliver;
        std::function<bool()> is_reading;
        std::deque<Request> waiting;
        std::size_t waiting_bytes = 0;
        std::map<std::uint32_t, Request> given;
        std::size_t given_bytes = 0;
        std::uint32_t last_id = 0;
    };

    void give(Agent& agent, Time now) const;

    unsigned window_;
    std::map<AgentName, Agent> agents_;
};

} // namespace trunkline::ctrl
