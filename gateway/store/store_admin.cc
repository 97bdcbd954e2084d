#include "gateway/store/store_admin.hh"

#include "base/event/log.hh"

#include "gateway/admin/actions.hh"
#include "gateway/admin/report.hh"
#include "gateway/clients/tenants.hh"
#include "gateway/store/store_thread.hh"

#include <boost/algorithm/string/replace.hpp>

namespace trunkline::gateway {
namespace {

using dataplane::FrameDrop;
using storage::HolderKind;

constexpr Duration loss_log_interval = std::chrono::seconds(1);
/// After a line, so that a steady loss does not fill the log.
constexpr Duration loss_log_pause = std::chrono::seconds(10);

constexpr Duration survey_interval = std::chrono::seconds(1);
constexpr std::size_t health_lines_max = 16;

std::array<std::pair<std::string_view, std::uint64_t>, 3>
losses_in(const storage::Summary& summary) {
    return {{{"too_old", summary.frames_too_old},
             {"damaged", summary.frames_damaged},
             {"let_go", summary.frames_let_go}}};
}

/// For a command that an operator may paste into a shell.
std::string shell_word(const std::string& text) {
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view("_.:/-").find(static_cast<char>(c)) != std::string_view::npos;
    };
    return std::ranges::all_of(text, is_plain)
               ? text
               : "'" + boost::algorithm::replace_all_copy(text, "'", "'\\''") + "'";
}

std::string_view kind_name_of(HolderKind kind) {
    return kind == HolderKind::gateway   ? "gateway"
           : kind == HolderKind::durable ? "durable"
           : kind == HolderKind::queue   ? "queue"
           : kind == HolderKind::journal ? "commits"
                                         : "stalled";
}

/// All but gateways become one holding for each kind and tenant.
StoreAdmin::View without_names(const StoreAdmin::View& view) {
    std::map<std::tuple<std::string_view, std::string, std::string>, StoreAdmin::Holding> sums;
    for (const StoreAdmin::Holding& held : view.holdings) {
        const std::string name = held.kind == kind_name_of(HolderKind::gateway) ? held.name : "";
        StoreAdmin::Holding& sum = sums[{held.kind, name, held.tenant}];
        sum = {.kind = held.kind,
               .name = name,
               .tenant = held.tenant,
               .frames = sum.frames + held.frames,
               .bytes = sum.bytes + held.bytes,
               .age_s = std::max(sum.age_s, held.age_s),
               .is_full = sum.is_full || held.is_full};
    }
    StoreAdmin::View nameless{view.totals};
    for (auto& [key, sum] : sums) {
        nameless.holdings.push_back(std::move(sum));
    }
    return nameless;
}

void add_metrics(Metrics& metrics, const StoreAdmin::View& view) {
    const storage::Summary& totals = view.totals;
    metrics.add("store_used_bytes", "What the store's segments take on the disk.", {},
                totals.used_bytes);
    metrics.add("store_size_bytes", "What they may take.", {}, totals.bytes_max);
    metrics.add("store_failing", "1 while the store cannot write or read.", {},
                !totals.fault.empty());
    metrics.add("store_written_bytes_total", "Bytes appended to the segments.", {},
                totals.written_bytes);
    metrics.add("store_syncs_total", "Syncs of those.", {}, totals.syncs);
    for (const auto& [reason, count] : losses_in(totals)) {
        metrics.add("store_frames_lost_total", "Stored frames that were never delivered.",
                    {{"reason", std::string(reason)}}, count);
    }
    for (const StoreAdmin::Holding& held : view.holdings) {
        const Labels labels{
            {"kind", std::string(held.kind)}, {"name", held.name}, {"tenant", held.tenant}};
        metrics.add("store_held_frames", "Frames in the store for a gateway or a subscription.",
                    labels, held.frames);
        metrics.add("store_held_bytes", "Bytes of those frames.", labels, held.bytes);
        metrics.add("store_held_age_seconds", "The age of the oldest.", labels, held.age_s);
        metrics.add("store_share_full", "1 while it has used its share of the store.", labels,
                    held.is_full);
    }
}

} // namespace

Json json_of(const StoreAdmin::View& view) {
    Json held = Json::array();
    for (const StoreAdmin::Holding& holding : view.holdings) {
        held.push_back({{"kind", holding.kind},
                        {"name", holding.name},
                        {"tenant", holding.tenant},
                        {"topic", holding.topic},
                        {"selector", holding.selector},
                        {"frames", holding.frames},
                        {"bytes", holding.bytes},
                        {"age_s", holding.age_s},
                        {"full", holding.is_full},
                        {"present", holding.is_present}});
    }
    return {{"used_bytes", view.totals.used_bytes},
            {"size_bytes", view.totals.bytes_max},
            {"fault", view.totals.fault},
            {"held", std::move(held)}};
}

StoreAdmin::StoreAdmin(const Host& host, StoreThread& thread) : host_(host), thread_(thread) {
    std::vector<std::string> names = host.config.broker_superuser_tenants;
    for (const TenantUser& user : host.config.tenant_users) {
        names.push_back(user.tenant);
    }
    names.emplace_back(tls::default_tenant);
    names.emplace_back(own_tenant(host.config, host.identity));
    for (const std::string& name : names) {
        tenant_names_[access_within(name, host.config).tenant_id] = name;
    }
    host.actions.add("storelist", std::bind_front(&StoreAdmin::list, this));
    host.actions.add("storeremove", std::bind_front(&StoreAdmin::remove, this));
    host.actions.add("durableremove", std::bind_front(&StoreAdmin::remove_durable, this));
    host.actions.add("forget", std::bind_front(&StoreAdmin::forget, this));
    next_loss_log_.set(loss_log_interval, [this] { log_losses(); });
    next_survey_.set(survey_interval, [this] { survey_queues([] {}); });
}

void StoreAdmin::survey_queues(const std::function<void()>& done) {
    next_survey_.set(survey_interval, [this] { survey_queues([] {}); });
    const auto found = std::make_shared<std::vector<dataplane::QueueState>>();
    const auto answers_due = std::make_shared<unsigned>(1);
    const auto count_down = [this, found, answers_due, done] {
        if (--*answers_due == 0) {
            queues_ = std::move(*found);
            done();
        }
    };
    for (unsigned worker = 0; worker < host_.config.workers; ++worker) {
        dataplane::command::ListQueues list;
        list.queues.reserve(host_.dataplane.counters(worker).queues.get());
        if (list.queues.capacity() > 0 && !host_.dataplane.is_congested(worker)) {
            ++*answers_due;
            host_.dataplane.send(
                worker, std::move(list), [found, count_down](dataplane::Command& answer) {
                    const auto& queues = std::get<dataplane::command::ListQueues>(answer).queues;
                    found->insert(found->end(), queues.begin(), queues.end());
                    count_down();
                });
        }
    }
    count_down();
}

void StoreAdmin::on_summary(const storage::Summary& summary) {
    if (summary.fault.empty() != summary_.fault.empty()) {
        summary.fault.empty() ? log::info("the store works again")
                              : log::warn("the store in " + thread_.path().string() +
                                          " has failed: " + summary.fault);
    }
    summary_ = summary;
    host_.core.on_store(summary);
}

// Frames carry only a tenant's number, so one that the settings do not name is shown by that.
std::string StoreAdmin::tenant_name_of(dataplane::TenantId id) const {
    const auto found = tenant_names_.find(id);
    return found != tenant_names_.end() ? found->second
                                        : std::string("#").append(std::to_string(id));
}

StoreAdmin::View StoreAdmin::view(const std::optional<std::string>& only_tenant,
                                  const dataplane::Rights* rights, std::size_t count_max) const {
    const dataplane::TenantId only =
        only_tenant ? access_within(*only_tenant, host_.config).tenant_id : 0;
    std::map<std::tuple<HolderKind, dataplane::TenantId, std::string_view>, Holding> found;
    for (const auto& [name, durable] : host_.core.durable_subscriptions()) {
        found[{HolderKind::durable, name.first, name.second}] = {
            .topic = durable->interest.given_topic(),
            .selector = durable->interest.selector,
            .is_present = durable->is_attached};
    }
    for (const dataplane::QueueState& queue : queues_) {
        if (queue.frames > 0 ||
            (queue.consumers > 0 && wire::kind_of(queue.name.view()) == wire::Kind::queue)) {
            found[{HolderKind::queue, queue.tenant, queue.name.view()}] = {
                .frames = queue.frames, .bytes = queue.bytes, .is_present = queue.consumers > 0};
        }
    }
    const std::uint64_t now_ms = wall_clock_ms();
    for (const storage::Summary::Held& held : summary_.held) {
        if (held.frames == 0 && held.kind != HolderKind::durable) {
            continue;
        }
        Holding& holding = found[{held.kind == HolderKind::overflow ? HolderKind::queue : held.kind,
                                  held.tenant, held.name}];
        holding.frames += held.frames;
        holding.bytes += held.bytes;
        holding.is_full |= held.is_full;
        if (held.oldest_ms > 0 && held.oldest_ms < now_ms) {
            holding.age_s = std::max(holding.age_s, (now_ms - held.oldest_ms) / 1000);
        }
        if (held.kind == HolderKind::subscriber) {
            holding.topic = held.name.substr(held.name.find(' ') + 1);
        }
        holding.is_present |=
            held.kind == HolderKind::subscriber ||
            (held.kind == HolderKind::gateway && !host_.core.path_to(held.name).empty());
    }
    View view{summary_};
    view.totals.held.clear();
    for (auto& [key, holding] : found) {
        const auto& [kind, tenant, name] = key;
        if ((!only_tenant || tenant == only) &&
            (rights == nullptr || kind == HolderKind::gateway ||
             rights->may_see(tenant, kind == HolderKind::queue ? name : holding.topic))) {
            holding.kind = kind_name_of(kind);
            holding.name = kind == HolderKind::subscriber ? name.substr(0, name.find(' '))
                           : kind == HolderKind::queue    ? wire::bare(name)
                                                          : name;
            holding.tenant = only_tenant.value_or(tenant_name_of(tenant));
            view.holdings.push_back(std::move(holding));
        }
    }
    std::ranges::stable_sort(view.holdings, std::greater(), &Holding::bytes);
    view.holdings.resize(std::min(view.holdings.size(), count_max));
    return view;
}

Reporter StoreAdmin::report(const std::optional<std::string>& only_tenant,
                            const dataplane::Rights* rights) const {
    return [copy = view(only_tenant, rights)](Report& report) {
        report.status["store"] = json_of(copy);
        add_metrics(report.metrics, report.is_public ? without_names(copy) : copy);
    };
}

void StoreAdmin::check_health(Health& health) const {
    if (!summary_.fault.empty()) {
        health.faults.push_back("the store has failed: " + summary_.fault);
    }
    std::map<std::string, bool> awaited; // And whether its share is full.
    for (const std::string& name : host_.core.absent_gateways()) {
        awaited[name];
    }
    std::size_t lines = 0;
    for (const storage::Summary::Held& held : summary_.held) {
        if (held.kind == HolderKind::gateway && awaited.contains(held.name)) {
            awaited[held.name] |= held.is_full;
        } else if (held.kind == HolderKind::durable && held.is_full &&
                   ++lines <= health_lines_max) {
            health.warnings.push_back("the durable subscription " + held.name +
                                      " has used its share of the store, and slows its publishers; "
                                      "`trunkline store remove " +
                                      shell_word(held.name) + "` ends it");
        } else if ((held.kind == HolderKind::queue || held.kind == HolderKind::overflow) &&
                   held.is_full && ++lines <= health_lines_max) {
            const std::string name(wire::bare(held.name));
            health.warnings.push_back("the queue " + name +
                                      " has used its share of the store, and slows its senders; "
                                      "`trunkline store remove " +
                                      shell_word(name) + "` empties it");
        }
    }
    for (const auto& [name, is_full] : awaited) {
        health.warnings.emplace_back(name)
            .append(" is out of reach, and ")
            .append(is_full ? "has used its share of the store" : "its frames are held")
            .append("; `trunkline forget ")
            .append(name)
            .append("` lets go of it");
    }
}

void StoreAdmin::log_losses() {
    const auto stored = losses_in(summary_);
    std::map<std::string_view, std::uint64_t> totals(stored.begin(), stored.end());
    for (unsigned worker = 0; worker < host_.config.workers; ++worker) {
        host_.dataplane.counters(worker).frame_drops.for_each(
            [&](FrameDrop reason, std::uint64_t count) {
                // Nobody was owed these.
                if (reason != FrameDrop::no_subscriber && reason != FrameDrop::subscriber_gone &&
                    reason != FrameDrop::refused && reason != FrameDrop::repeated) {
                    totals[name_of(reason)] += count;
                }
            });
    }
    std::string line;
    for (const auto& [reason, total] : totals) {
        if (const std::uint64_t more = total - std::exchange(logged_losses_[reason], total)) {
            line.append(line.empty() ? "" : ", ")
                .append(std::to_string(more))
                .append(" ")
                .append(reason);
        }
    }
    if (!line.empty()) {
        log::warn("frames were dropped: " + line);
    }
    next_loss_log_.set(line.empty() ? loss_log_interval : loss_log_pause, [this] { log_losses(); });
}

} // namespace trunkline::gateway
