#pragma once

#include "ctrl/mesh/mesh.hh"
#include "ctrl/rpc/agents.hh"
#include "ctrl/rpc/channel.hh"

namespace trunkline::ctrl {

/// Puts calls through to any gateway or agent in the mesh, and their answers back. A callee gets a
/// call at most once. An agent is found by asking the gateways of its region in turn.
class CallDispatcher {
public:
    /// Serves a call to the gateway itself. The call does not outlive the function.
    using Serve = std::function<void(const proto::Call& call, Answered done)>;

    CallDispatcher(Mesh& mesh, Serve serve_own)
        : mesh_(mesh), serve_own_(std::move(serve_own)), agents_(config().queue_prefetch_limit) {}

    /// From a client of this gateway, which has been told who that is. `done` may run at once.
    void call(proto::Call call, Time now, Answered done);

    void on_packet(RunId source, proto::Packet packet, Time now);

    /// Call it soon after anything here or in agents(), and by the time that it returns.
    Time poll(Time now);

    Agents& agents() { return agents_; }
    const Agents& agents() const { return agents_; }

    /// The gateway at which an agent last answered.
    std::optional<RunId> home_of(const AgentName& name) const;

    struct Counters {
        std::uint64_t answered = 0; // Of this gateway's clients' calls.
        std::map<wire::Fault, std::uint64_t> failed;
        std::uint64_t expired = 0; // Of any calls and answers that it held.
        std::uint64_t unreachable = 0;
        std::uint64_t no_room = 0;
    };
    const Counters& counters() const { return counters_; }

private:
    struct Pending {
        proto::Call call;
        Time deadline;
        Budget::Claim claim;
        Answered done;
        RunId asked = 0; // 0 while it waits for the mesh, or is with a callee here.
        std::vector<RunId> untried;
        std::string out_of_reach; // A gateway that could not be asked.
    };

    const Config& config() const { return mesh_.self().config; }
    bool is_unreachable(RunId run) const;
    std::vector<RunId> gateways_for(const proto::Call& call) const;
    void begin(std::uint64_t id, Time now);
    void ask_next(std::uint64_t id, Time now);
    void finish(std::uint64_t id, Outcome outcome);
    void on_answer(RunId source, proto::Answer answer, Time now);
    void on_call(RunId source, proto::Call call, Time now);
    void serve(proto::Call call, Time deadline, Time now, Answered done);
    Channel& channel_to(RunId run, Time now);
    void poll_channels(Time now);

    Mesh& mesh_;
    Serve serve_own_;
    Budget budget_;
    Agents agents_;
    std::map<RunId, Channel> channels_;
    std::map<std::uint64_t, Pending> pending_;
    std::set<std::pair<Time, std::uint64_t>> deadlines_;
    std::vector<std::uint64_t> awaiting_mesh_;
    std::map<AgentName, RunId> homes_;
    std::uint64_t last_id_ = 0;
    Time next_sweep_{};
    Counters counters_;
};

} // namespace trunkline::ctrl
