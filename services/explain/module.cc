// The call `explain`: who would get a frame that is not sent, and why each near miss would not.

#include "gateway/admin/actions.hh"
#include "gateway/admin/status_collector.hh"
#include "gateway/clients/calls.hh"
#include "gateway/clients/tenants.hh"
#include "services/explain/explanation.hh"
#include "services/explain/walk.hh"

#include <list>

namespace trunkline::gateway::explain {
namespace {

/// At the compiler's thread, where new subscriptions and other tenants wait meanwhile.
constexpr Duration turn_max = std::chrono::milliseconds(5);
constexpr Duration search_time_max = std::chrono::seconds(20);
constexpr std::size_t absent_listed_max = 50;

/// Why the caller may not publish to that name, or nothing. Asking is no refusal to count.
std::string publish_refusal(const Sight& sight, const dataplane::Access::Named& target) {
    using dataplane::Rights;
    if (sight.rights && target.error.empty() &&
        !sight.rights->may_publish(target.tenant, target.name.view())) {
        return std::string(
            Rights::reason_for(Rights::Operation::publish, target.name.view()).view());
    }
    return std::string(target.is_forbidden ? target.error : "");
}

Sight sight_of(const Host& host, const proto::Call& call) {
    const std::string& tenant = call.caller_tenant();
    return {host.config.is_superuser(tenant) ? std::nullopt : std::optional(tenant),
            rights_in(host, call)};
}

/// With the topic and the key hash that its name resolves to, as a publisher's frame gets them.
std::vector<std::byte> resolved(const wire::Frame& frame, const dataplane::Access::Named& target) {
    const wire::FrameFields fields{.topic = target.name.view(),
                                   .key_hash = target.key_hash.value_or(frame.key_hash()),
                                   .properties = frame.properties(),
                                   .expires_at_ms = frame.expires_at_ms(),
                                   .priority = frame.priority(),
                                   .telemetry = frame.is_telemetry()};
    std::vector<std::byte> bytes(fields.head_bytes() + frame.body_bytes());
    store(fields.write_head(bytes.data(), frame.body_bytes()), frame.body());
    return bytes;
}

/// Gateways that may have subscriptions of which this one has not heard.
Json absent_gateways(const ctrl::ControlCore& core) {
    std::set<std::string> names;
    for (const auto& [run, peer] : core.peers()) {
        names.insert(core.name_of(run));
    }
    for (const auto& [run, peer] : core.peers()) {
        if (peer.reach == dataplane::Reach::routed) {
            names.erase(core.name_of(run));
        }
    }
    for (const ctrl::Status::Dial& dial : core.status().dials) {
        if (dial.peer.empty() && dial.failures > 0) {
            names.insert(dial.target);
        }
    }
    Json listed = Json::array();
    for (auto next = names.begin(); next != names.end() && listed.size() < absent_listed_max;) {
        listed.push_back(*next++);
    }
    return listed;
}

/// What the compiler's thread works on. The control core touches it only between turns.
struct Work {
    explicit Work(Question question) : explanation(std::move(question)) {}

    void judge_some() {
        for (const Time until = Clock::now() + turn_max;
             judged < slice.size() && Clock::now() < until;) {
            explanation.judge(slice[judged++]);
        }
    }

    Explanation explanation;
    std::vector<Candidate> slice;
    std::size_t judged = 0;
    Json answer;
    std::string text;
};

class Explainer final : public Module {
public:
    explicit Explainer(const Host& host) : host_(host) {
        host.actions.add_open("explain", std::bind_front(&Explainer::begin, this));
    }

private:
    struct Inquiry {
        dataplane::TenantId asker;
        Walk walk;
        Time deadline;
        StatusCollector::Rendered reply;
        std::shared_ptr<Work> work;
    };
    using Handle = std::list<Inquiry>::iterator;

    void begin(const proto::Call& call, const Answered& done) {
        const std::optional<wire::Frame> frame = wire::Frame::parse(bytes_of(call.payload()));
        if (!frame || frame->size() != call.payload().size() ||
            !wire::are_valid_properties(frame->properties()) ||
            wire::is_temporary(wire::kind_of(frame->topic()))) {
            return done({wire::Fault::failed, "the payload must be one frame for a topic or a "
                                              "queue, as `trunkline explain` sends it"});
        }
        dataplane::Access access = access_within(call.callee_tenant(), host_.config);
        access.is_superuser = host_.config.is_superuser(call.caller_tenant());
        dataplane::Access::Named target = access.target(frame->topic());
        Sight sight = sight_of(host_, call);
        std::string refusal = publish_refusal(sight, target);
        if (!target.error.empty() && refusal.empty()) {
            return done({wire::Fault::failed, std::string(target.error)});
        }
        const StatusCollector::Rendered reply = host_.status.take_turn(call.caller_tenant(), done);
        if (!reply) {
            return;
        }
        // A name in a tenant that the caller may not see resolves to nothing, so nothing is sought.
        const bool is_resolved = target.error.empty();
        if (!is_resolved) {
            target = {access.tenant_id, wire::Name(frame->topic())};
        }
        if (refusal.empty()) {
            sight.target.emplace(target.tenant, target.name.view());
        }
        const auto work = std::make_shared<Work>(
            Question{target.tenant, resolved(*frame, target), std::move(refusal)});
        work->answer = {{"node", host_.identity.node()},
                        {"tenant", TenantNames(host_, sight).of(target.tenant)},
                        {"topic", wire::bare(target.name.view())},
                        {"queue", wire::is_queue(wire::kind_of(frame->topic()))},
                        {"shards", host_.config.dataplane_shards},
                        {"all_tenants", !sight.only_tenant},
                        {"out_of_reach", absent_gateways(host_.core)}};
        const auto inquiry = inquiries_.insert(
            inquiries_.end(), {tls::tenant_number(call.caller_tenant()), Walk(host_, sight),
                               Clock::now() + time_for(call), reply, work});
        is_resolved ? go_on(inquiry) : finish(inquiry, true);
    }

    /// A part of the answer is better than none, so the search ends before the call would.
    Duration time_for(const proto::Call& call) const {
        Duration time = host_.config.controlplane_ttl;
        if (call.timeout_ms() > 0) {
            time = std::min<Duration>(time, std::chrono::milliseconds(call.timeout_ms()));
        }
        return std::min(time * 2 / 3, search_time_max);
    }

    void go_on(Handle inquiry) {
        Work& work = *inquiry->work;
        const bool needs_slice = work.judged == work.slice.size();
        const bool is_complete = needs_slice && inquiry->walk.is_over();
        if (is_complete || Clock::now() >= inquiry->deadline) {
            return finish(inquiry, is_complete);
        }
        if (needs_slice) {
            work.slice = inquiry->walk.next_slice();
            work.judged = 0;
        }
        host_.core.work_elsewhere({inquiry->asker, inquiry->work,
                                   [shared = inquiry->work] { shared->judge_some(); },
                                   [this, inquiry] { go_on(inquiry); }});
    }

    void finish(Handle inquiry, bool is_complete) {
        const auto render = [work = inquiry->work, is_complete] {
            work->answer["complete"] = is_complete;
            work->text = std::move(work->explanation).render(std::move(work->answer));
        };
        host_.core.work_elsewhere({inquiry->asker, inquiry->work, render, [this, inquiry] {
                                       inquiry->reply(std::move(inquiry->work->text));
                                       inquiries_.erase(inquiry);
                                   }});
    }

    const Host& host_;
    std::list<Inquiry> inquiries_; // take_turn() bounds each tenant's.
};

} // namespace

extern const ModuleType module_type{.create = create<Explainer>};

} // namespace trunkline::gateway::explain
