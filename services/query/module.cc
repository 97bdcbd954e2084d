#include "base/os/thread.hh"
#include "gateway/admin/actions.hh"
#include "gateway/admin/report.hh"
#include "gateway/clients/calls.hh"
#include "gateway/clients/tenants.hh"
#include "services/query/actions.hh"
#include "services/query/registry.hh"

#include <sys/resource.h>
#include <thread>

namespace trunkline::gateway::query {
namespace {

constexpr std::ptrdiff_t pending_per_tenant_max = 128;

/// On a small host the thread shares a core, perhaps with the control core or a worker.
constexpr int niceness = 10;

/// The windowed queries, as the control core sees them. They run on a thread of their own.
class QueryModule final : public Module {
public:
    explicit QueryModule(const Host& host);
    ~QueryModule() override {
        loop_.stop();
        thread_.join();
    }

    Reporter report(const std::optional<std::string>& only_tenant) const override;
    void reload(const Config& /*before*/) override {
        loop_.post([this, most = host_.config.of<Settings>().queries_max] {
            registry_.set_queries_max(most);
        });
    }

private:
    struct Pending {
        std::string tenant;
        Answered done;
    };

    void serve(const proto::Call& call, const Answered& done);

    const Host& host_;
    std::map<std::uint64_t, Pending> pending_;
    std::uint64_t last_call_ = 0;
    QueryRegistry::Roster roster_;
    Loop loop_;
    QueryRegistry registry_{host_, loop_, [this](const QueryRegistry::Roster& roster) {
                                host_.control.post([this, roster] { roster_ = roster; });
                            }};
    std::thread thread_;
};

QueryModule::QueryModule(const Host& host) : host_(host) {
    for (const std::string& action : query_actions()) {
        host.actions.add(action, std::bind_front(&QueryModule::serve, this));
    }
    thread_ = std::thread([this] {
        name_this_thread("queries");
        ::setpriority(PRIO_PROCESS, ::gettid(), ::getpriority(PRIO_PROCESS, 0) + niceness);
        loop_.run();
    });
}

// `done` stays here, since what it holds belongs to the control core.
void QueryModule::serve(const proto::Call& call, const Answered& done) {
    const Config& config = host_.config;
    const std::string tenant =
        config.tenant_of(call.callee_tenant(), own_tenant(config, host_.identity));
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
        });
    };
    const bool is_superuser = config.is_superuser(tenant);
    loop_.post(
        [this, answer,
         copy = QueryCall{call.action(), call.payload(), tenant, is_superuser,
                          rights_in(host_, call)}] { serve_query_call(registry_, copy, answer); });
}

void add_query(Metrics& metrics, const QueryFigures& query) {
    const Labels labels{{"query", query.id}, {"tenant", query.tenant}};
    metrics.add("query_events_total", "Well-formed events that a query has read.", labels,
                query.events.get());
    metrics.add("query_results_total", "Events that it has published.", labels,
                query.results.get());
    metrics.add_by_reason("query_events_skipped_total", "Events that its results leave out.",
                          labels, query.skips);
    metrics.add("query_gaps_total", "Times that it has missed input.", labels, query.gaps.get());
    metrics.add("query_groups", "Groups in its window.", labels, query.groups.get());
    metrics.add("query_memory_bytes", "What its window holds.", labels, query.memory_bytes.get());
    metrics.add("query_busy_seconds_total", "Its time on the queries' thread.", labels,
                static_cast<double>(query.busy_ns.get()) / 1e9);
}

// Only in the metrics, which are of every tenant.
Reporter QueryModule::report(const std::optional<std::string>& /*only_tenant*/) const {
    return [roster = roster_](Report& report) {
        for (const auto& query : roster) {
            add_query(report.metrics, *query);
        }
    };
}

void check_queries(const Config& config, const tls::Identity& identity) {
    check_configured_queries(config, own_tenant(config, identity));
}

} // namespace

extern const ModuleType module_type{.keys = keys,
                                    .section = query_heading,
                                    .read_section = add_query_setting,
                                    .check = check_queries,
                                    .create = create<QueryModule>};

} // namespace trunkline::gateway::query
