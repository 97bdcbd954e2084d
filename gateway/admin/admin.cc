#include "gateway/admin/admin.hh"

#include "base/text/words.hh"
#include "gateway/admin/login.hh"
#include "gateway/admin/report.hh"
#include "gateway/admin/status_collector.hh"

namespace trunkline::gateway {
namespace {

constexpr Duration client_timeout = std::chrono::seconds(10);

HttpResponse response_for(const Health& health) {
    std::string text = health.faults.empty() ? "ok\n" : "";
    const auto add = [&](const char* label, std::string line) {
        // A reason can come from a peer.
        std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, '?');
        text.append(label).append(line).append("\n");
    };
    for (const std::string& fault : health.faults) {
        add("", fault);
    }
    for (const std::string& warning : health.warnings) {
        add("warning: ", warning);
    }
    return {health.faults.empty() ? 200U : 503U, plain_text, text};
}

/// A finding can name a queue or a subscription, so only their number is told.
Health without_details(const Health& health) {
    const auto count = [](const std::vector<std::string>& findings) {
        return std::vector<std::string>(findings.empty() ? 0 : 1,
                                        std::to_string(findings.size()) +
                                            " found; log in, or ask on the gateway's host");
    };
    Health counted{count(health.faults), count(health.warnings)};
    for (std::string& fault : counted.faults) {
        fault.insert(0, "fault: ");
    }
    return counted;
}

/// From a Host header: without port or brackets.
std::string host_name_in(std::string_view host) {
    return text::lower(host.starts_with('[') ? host.substr(1, host.find(']') - 1)
                                             : host.substr(0, host.find(':')));
}

} // namespace

Admin::Admin(const Host& host) : host_(host) {
    CounterSet<Refusal>& refusals = host.refusals.of("admin");
    if (host.config.admin_port != 0) {
        server_.emplace(
            host.setup,
            listen_tcp({host.config.admin_bind_address, host.config.admin_port}, "admin_port"),
            client_timeout, refusals, std::bind_front(&Admin::admit, this));
    }
}

// `use` holds an HTTP session, so it is moved along, and never freed on the control core.
template <typename Copy>
void Admin::ask(auto take, std::function<void(const Copy&)> use) {
    const auto held = std::make_shared<std::function<void(const Copy&)>>(std::move(use));
    host_.control.post([this, take, held] {
        take([this, held](Copy made) {
            host_.setup.post(
                [held, copy = std::move(made)] { std::exchange(*held, nullptr)(copy); });
        });
    });
}

// Any site can point a name of its own at this address, and a browser would then let its pages
// read the answers.
bool Admin::is_own_name(std::string_view host) const {
    const std::string name = host_name_in(host);
    return name.empty() || name == "localhost" || IpAddress::parse(name) ||
           std::ranges::count(host_.config.admin_host_names, name) > 0;
}

// Scrapers on a network do come by names that nobody has listed.
bool Admin::answers_to(const HttpRequest& request) const {
    const std::optional<IpAddress> bound = IpAddress::parse(host_.config.admin_bind_address);
    return is_own_name(request.host) ||
           (host_.config.admin_host_names.empty() && !(bound && bound->is_loopback()) &&
            !pages_.contains(request.path));
}

HttpResponse Admin::ask_for_login(const HttpRequest& request) const {
    if (host_.on_setup.config.admin_password.empty()) {
        host_.refusals.of("admin")[Refusal::wrong_secret].add();
        return {403, plain_text,
                "this is only for operators on the gateway's host, until admin_password is set\n"};
    }
    if (!request.authorization.empty()) { // A browser always tries without, first.
        host_.refusals.report("admin", Refusal::wrong_secret,
                              "refused a request on admin_port from " +
                                  std::string(request.address) + ": admin_password is wrong");
    }
    return {401, plain_text, "log in with any user name, and the gateway's admin_password\n"};
}

void Admin::admit(const HttpRequest& request, const HttpServer::Respond& respond) {
    if (!answers_to(request)) {
        host_.refusals.of("admin")[Refusal::other_site].add();
        respond({403, plain_text,
                 "use the gateway's IP address, or add \"" +
                     text::printable(host_name_in(request.host)) + "\" to admin_host_names\n"});
        return;
    }
    const std::string& password = host_.on_setup.config.admin_password;
    const bool is_operator =
        has_password(request.authorization, password) ||
        (is_own_name(request.host) && is_from_local_operator(request.socket, host_));
    const bool is_open =
        request.path == "/metrics" || request.path == "/healthz" || request.path == "/readyz";
    const bool tries_password = !password.empty() && !request.authorization.empty();
    if (is_operator || (is_open && !tries_password)) {
        route(request, !is_operator, respond);
    } else {
        respond(ask_for_login(request));
    }
}

void Admin::route(const HttpRequest& request, bool is_public, const HttpServer::Respond& respond) {
    const std::string_view path = request.path;
    const auto send_json = [respond](const std::string& json) {
        respond({200, "application/json", json});
    };
    const auto take_status = [this](const auto& done) { host_.status.take_status({}, done); };
    if (pages_.contains(path)) {
        respond(pages_.at(path)(request));
    } else if (path == "/metrics") {
        ask<Status>(take_status, [this, respond, is_public](const Status& status) {
            respond({200, "text/plain; version=0.0.4; charset=utf-8",
                     metrics_text(host_, status, is_public)});
        });
    } else if (path == "/api/status") {
        ask<std::string>([this](const auto& done) { host_.status.render_status({}, done); },
                         send_json);
    } else if (path == "/api/networkstate") {
        ask<std::string>([this](const auto& done) { host_.status.render_network_state(done); },
                         send_json);
    } else if (path == "/healthz") {
        ask<Health>([this](const auto& done) { done(host_.status.health()); },
                    [respond, is_public](const Health& health) {
                        respond(response_for(is_public ? without_details(health) : health));
                    });
    } else if (path == "/readyz") {
        ask<Status>(take_status, [respond](const Status& status) {
            respond(status.is_draining ? HttpResponse{503, plain_text, "draining\n"}
                                       : HttpResponse{200, plain_text, "ready\n"});
        });
    } else {
        respond({404, plain_text,
                 std::string(pages_.contains("/") ? "try /, " : "try ") +
                     "/metrics, /api/status, /api/networkstate, /healthz or /readyz\n"});
    }
}

} // namespace trunkline::gateway
