#include "services/query/module.hh"

#include "base/os/thread.hh"
#include "gateway/clients/tenants.hh"
#include "gateway/session/transport.hh"
#include "services/query/actions.hh"
#include "services/query/registry.hh"

#include <sys/resource.h>
#include <sys/socket.h>

namespace trunkline::ctrl {
namespace {

constexpr std::ptrdiff_t pending_per_tenant_max = 128;

/// On a small host the thread shares a core, perhaps with the control core or a worker.
constexpr int niceness = 10;

} // namespace

Queries::Queries(const Host& host, const std::filesystem::path& dir, ControlCore& driver,
                 Clients& clients, OwnActions& actions, StatusCollector& inspector)
    : host_(host), driver_(driver), clients_(clients),
      own_tenant_(own_tenant(host.config, host.identity)), config_(host.config) {
    registry_ = std::make_unique<QueryRegistry>(
        loop_, config_, own_tenant_, dir,
        QueryRegistry::Handlers{[this](const auto& access) { return connect(access); },
                                [this](const QueryRegistry::Roster& roster) {
                                    host_.control.post([this, roster] { roster_ = roster; });
                                }});
    for (const std::string& action : query_actions()) {
        actions.add(action, [this](const auto& call, const auto& done) { serve(call, done); });
    }
    // Only the metrics use them, which are of every tenant.
    inspector.add([this](Status& status, const auto&) { status.queries = roster_; });
    thread_ = std::thread([this] {
        name_this_thread("queries");
        ::setpriority(PRIO_PROCESS, ::gettid(), ::getpriority(PRIO_PROCESS, 0) + niceness);
        loop_.run();
    });
}

Queries::~Queries() {
    loop_.stop();
    thread_.join();
}

void Queries::reconfigure() {
    loop_.post([this, most = host_.config.queries_max] { config_.queries_max = most; });
}

// `done` stays here, since what it holds belongs to the control core.
void Queries::serve(const proto::Call& call, const Answered& done) {
    const Config& config = host_.config;
    const std::string tenant = config.tenant_of(call.callee_tenant(), own_tenant_);
    if (std::ranges::count_if(pending_, [&](const auto& entry) {
            return entry.second.tenant == tenant;
        }) >= pending_per_tenant_max) {
        done({wire::Fault::busy, "too many of the tenant's calls are waiting for the queries"});
        return;
    }
    pending_[++last_call_] = {tenant, done};
    const auto answer = [this, number = last_call_](Outcome outcome) {
        host_.control.post([this, number, result = std::move(outcome)] {
            pending_.extract(number).mapped().done(result);
            driver_.poll_soon();
        });
    };
    const bool is_superuser = config.is_superuser(tenant);
    loop_.post(
        [this, answer, copy = QueryCall{call.action(), call.payload(), tenant, is_superuser}] {
            serve_query_call(*registry_, copy, answer);
        });
}

// On the queries' thread. The worker's end closes itself when ours is closed.
Descriptor Queries::connect(const dataplane::Access& access) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot make a socket");
    }
    host_.control.post([this, access, far_end = std::make_shared<Descriptor>(ends[1])] {
        clients_.seat_native({std::move(*far_end)}, std::nullopt, access, nullptr);
    });
    return Descriptor(ends[0]);
}

} // namespace trunkline::ctrl
