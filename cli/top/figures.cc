#include "cli/top/frame.hh"

#include "base/time.hh"
#include "cli/output/report.hh"

#include <algorithm>

namespace trunkline::cli {
namespace {

constexpr std::ptrdiff_t slowest_max = 100;

double number_in(const Json& object, const char* name) {
    const Json& value = member(object, name);
    return value.is_number() ? value.get<double>() : 0;
}

/// One worker or link at two times.
struct Change {
    const Json& before;
    const Json& after;
    double seconds;

    /// A link's counters start again with the link.
    double rate(const char* name, double unit = 1) const {
        const double growth = number_in(after, name) - number_in(before, name);
        return rounded(std::max(growth, 0.0) / seconds / unit, 3);
    }
    Change within(const char* name) const {
        return {member(before, name), member(after, name), seconds};
    }
};

Json picked(const Json& object, std::initializer_list<const char*> names) {
    Json part = Json::object();
    for (const char* name : names) {
        part[name] = member(object, name);
    }
    return part;
}

Json core_figures(const Change& worker) {
    Json core = picked(worker.after, {"worker", "core", "clients"});
    core["busy"] = std::min(worker.rate("busy_s"), 1.0);
    core["published_per_s"] = worker.rate("frames_published");
    core["delivered_per_s"] = worker.rate("frames_delivered");
    core["published_mb_per_s"] = worker.rate("bytes_published", 1e6);
    core["delivered_mb_per_s"] = worker.rate("bytes_delivered", 1e6);
    core["relayed_mb_per_s"] = worker.rate("bytes_relayed", 1e6);

    const Change drops = worker.within("frames_dropped");
    Json by_reason = Json::object();
    double total = 0;
    for (const auto& item : drops.after.items()) {
        if (const double rate = drops.rate(item.key().c_str()); rate > 0) {
            by_reason[item.key()] = rate;
            total += rate;
        }
    }
    core["dropped_per_s"] = rounded(total, 3);
    core["dropped_per_s_by_reason"] = by_reason;
    return core;
}

Json link_figures(const Change& change) {
    Json link = picked(change.after,
                       {"peer", "state", "inferred", "transport", "rtt_ms", "loss", "backlog"});
    link["lanes"] = member(change.after, "lanes").size();
    link["sent_mb_per_s"] = change.rate("bytes_sent", 1e6);
    link["received_mb_per_s"] = change.rate("bytes_received", 1e6);
    return link;
}

/// Pairs the items of two lists by their member `id`.
Json figures_of_each(const Change& lists, const char* id, Json (*figures_of)(const Change&)) {
    Json all = Json::array();
    for (const Json& item : lists.after) {
        const auto earlier =
            std::find_if(lists.before.begin(), lists.before.end(),
                         [&](const Json& other) { return member(other, id) == member(item, id); });
        all.push_back(
            figures_of({earlier != lists.before.end() ? *earlier : item, item, lists.seconds}));
    }
    return all;
}

Json slowest_of(const Json& subscriptions) {
    std::vector<std::pair<double, const Json*>> behind;
    for (const Json& subscription : subscriptions) {
        if (const double bytes = number_in(subscription, "behind_bytes"); bytes > 0) {
            behind.emplace_back(-bytes, &subscription);
        }
    }
    std::sort(behind.begin(), behind.end());
    Json slowest = Json::array();
    std::for_each_n(behind.begin(), std::min(std::ssize(behind), slowest_max),
                    [&](const auto& entry) { slowest.push_back(*entry.second); });
    return slowest;
}

} // namespace

Json top_figures(const Json& before, const Json& after, double seconds) {
    const Change change{before, after, seconds};
    Json figures = picked(after, {"node", "uptime_s"});
    figures["ts"] = wall_clock_ms();
    figures["interval_s"] = rounded(seconds, 3);
    figures["cores"] = figures_of_each(change.within("workers"), "worker", core_figures);
    figures["links"] = figures_of_each(change.within("links"), "peer", link_figures);
    figures["subscriptions"] = member(after, "subscriptions").size();
    figures["slowest"] = slowest_of(member(after, "subscriptions"));
    std::uint64_t held_bytes = 0;
    std::uint64_t held_age_s = 0;
    for (const Json& held : member(member(after, "store"), "held")) {
        held_bytes += static_cast<std::uint64_t>(number_in(held, "bytes"));
        held_age_s = std::max(held_age_s, static_cast<std::uint64_t>(number_in(held, "age_s")));
    }
    figures["held_bytes"] = held_bytes;
    figures["held_age_s"] = held_age_s;
    return figures;
}

} // namespace trunkline::cli
