#include "base/text/words.hh"
#include "ctrl/control_core.hh"
#include "gateway/admin/admin.hh"
#include "gateway/admin/report.hh"
#include "gateway/admin/status_collector.hh"
#include "gateway/store/store_admin.hh"
#include "protocols/websocket/upgrade.hh"
#include "services/dashboard/page_files.hh"
#include "services/dashboard/viewer.hh"

namespace trunkline::gateway::dashboard {
namespace {

constexpr std::string_view updates_path = "/api/dashboard";
constexpr std::size_t viewers_max = 32;
constexpr std::size_t holdings_shown = 8;
constexpr Duration update_spacing = std::chrono::milliseconds(500);
constexpr Duration viewer_patience = std::chrono::seconds(10);

/// Browsers let any page open a WebSocket, and only say whose it is. Another port is another site.
bool is_from_own_page(const HttpRequest& request) {
    const std::string origin = text::lower(request.origin);
    const std::string host = text::lower(request.host);
    return origin.empty() || origin == "http://" + host || origin == "https://" + host;
}

/// Serves the page, and pushes updates to those who have it open. It runs on the setup thread, and
/// does nothing while nobody looks.
class Dashboard final : public Module {
public:
    explicit Dashboard(const Host& host) : host_(host) {
        host.admin.add_page(updates_path, std::bind_front(&Dashboard::admit, this));
        for (const PageFile& file : page_files()) {
            host.admin.add_page(file.path, [&file](const HttpRequest&) {
                return HttpResponse{200, file.content_type, std::string(file.body)};
            });
        }
    }

    Reporter report(const std::optional<std::string>& only_tenant) const override;

private:
    HttpResponse admit(const HttpRequest& request);
    HttpResponse refuse(Refusal refusal, unsigned status, const std::string& reason);
    void follow_password();
    void update();
    std::string render(const Status& status, const Health& health, const Topology& topology,
                       const StoreAdmin::View& store) const;
    void push(const std::string& message);

    const Host& host_;
    std::list<Viewer> viewers_;
    std::string password_; // When they were let in.
    bool is_updating_ = false;
    Timer next_update_{host_.setup};
    std::uint64_t updates_skipped_ = 0;
    std::uint64_t stalled_ = 0;
};

Reporter Dashboard::report(const std::optional<std::string>& /*only_tenant*/) const {
    return [this](Report& report) {
        report.metrics.add("dashboard_viewers", "Open dashboards.", {}, viewers_.size());
        report.metrics.add(
            "dashboard_updates_skipped_total",
            "Updates that a viewer missed, since it had not yet taken an earlier one.", {},
            updates_skipped_);
        report.metrics.add("dashboard_viewers_stalled_total",
                           "Viewers disconnected for not taking an update.", {}, stalled_);
    };
}

HttpResponse Dashboard::admit(const HttpRequest& request) {
    if (!is_from_own_page(request)) {
        return refuse(Refusal::other_site, 403, "only the gateway's own page may read this");
    }
    const auto parsed = websocket::parse_upgrade(request.head).value();
    if (const auto* rejection = std::get_if<websocket::Rejection>(&parsed)) {
        return refuse(Refusal::malformed, rejection->status,
                      rejection->status == 426 ? "this path is for WebSockets of version 13"
                                               : rejection->reason);
    }
    follow_password();
    if (viewers_.size() == viewers_max) {
        return refuse(Refusal::limit, 503,
                      "the dashboard has " + std::to_string(viewers_max) + " viewers already");
    }
    const std::string response = std::get<websocket::Upgrade>(parsed).accept("");
    return {.take_over = [this, response](Descriptor socket) {
        viewers_.emplace_back(host_.setup, std::move(socket), response);

        if (!is_updating_) {
            update();
        }
    }};
}

HttpResponse Dashboard::refuse(Refusal refusal, unsigned status, const std::string& reason) {
    host_.refusals.of("admin")[refusal].add();
    return {status, plain_text, reason + "\n"};
}

// A page reconnects by itself, if it may still.
void Dashboard::follow_password() {
    if (const std::string& password = host_.on_setup.config.admin_password; password != password_) {
        password_ = password;
        viewers_.clear();
    }
}

// One copy is under way at a time and serves all viewers, so the control core's load is the same
// however many come and go.
void Dashboard::update() {
    is_updating_ = !viewers_.empty();
    if (!is_updating_) {
        return;
    }
    host_.control.post([this] {
        host_.status.take_summary([this](Status summary) {
            host_.setup.post([this, status = std::move(summary), health = host_.status.health(),
                              topology = host_.core.topology(),
                              store = host_.store.view({}, nullptr, holdings_shown)] {
                push(render(status, health, topology, store));
                next_update_.set(update_spacing, [this] { update(); });
            });
        });
    });
}

std::string Dashboard::render(const Status& status, const Health& health, const Topology& topology,
                              const StoreAdmin::View& store) const {
    return dump({{"format", 1},
                 {"version", TRUNKLINE_VERSION},
                 {"uptime_ms", status.uptime / std::chrono::milliseconds(1)},
                 {"faults", health.faults},
                 {"warnings", health.warnings},
                 {"workers", workers_json(host_, status)},
                 {"links", json_of(status.links)},
                 {"slowest", json_of(status.subscriptions)},
                 {"store", json_of(store)},
                 {"network", network_state_of(topology)}});
}

void Dashboard::push(const std::string& message) {
    const Time now = Clock::now();
    follow_password();
    viewers_.remove_if([](const Viewer& viewer) { return viewer.is_gone(); });
    stalled_ += viewers_.remove_if(
        [now](const Viewer& viewer) { return viewer.busy_for(now) > viewer_patience; });

    for (Viewer& viewer : viewers_) {
        if (viewer.busy_for(now)) {
            ++updates_skipped_;
        } else {
            viewer.send(message, now);
        }
    }
}

} // namespace

extern const ModuleType module_type{.create = create<Dashboard>};

} // namespace trunkline::gateway::dashboard
