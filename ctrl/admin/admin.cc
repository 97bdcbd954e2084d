#include "ctrl/admin/admin.hh"

#include "ctrl/inspector.hh"
#include "dataplane/pipeline.hh"

namespace trunkline::ctrl {

Admin::Admin(const Host& host, Inspector& inspector)
    : host_(host), inspector_(inspector),
      server_(host.setup,
              listen_tcp({host.config.admin_bind_address, host.config.admin_port}, "admin_port"),
              host.refusals.admin,
              [this](std::string_view path, const HttpServer::Respond& respond) {
                  route(path, respond);
              }) {}

// `use` holds an HTTP session, so it is moved along, and never freed on the control core.
template <typename Copy>
void Admin::ask(void (Inspector::*take)(std::function<void(Copy)>),
                std::function<void(const Copy&)> use) {
    const auto held = std::make_shared<std::function<void(const Copy&)>>(std::move(use));
    host_.control.post([this, take, held] {
        (inspector_.*take)([this, held](Copy made) {
            host_.setup.post(
                [held, copy = std::move(made)] { std::exchange(*held, nullptr)(copy); });
        });
    });
}

void Admin::route(std::string_view path, const HttpServer::Respond& respond) {
    const auto send_json = [respond](const std::string& json) {
        respond({200, "application/json", json});
    };
    if (path == "/metrics") {
        ask<Status>(&Inspector::take_status, [this, respond](const Status& status) {
            respond(
                {200, "text/plain; version=0.0.4; charset=utf-8", render_metrics(host_, status)});
        });
    } else if (path == "/api/status") {
        ask<std::string>(&Inspector::render_status, send_json);
    } else if (path == "/api/networkstate") {
        ask<std::string>(&Inspector::render_network_state, send_json);
    } else if (path == "/healthz") {
        respond(health());
    } else if (path == "/readyz") {
        ask<Status>(&Inspector::take_status,
                    [respond](const Status&) { respond({200, plain_text, "ready\n"}); });
    } else {
        respond({404, plain_text,
                 "try /metrics, /api/status, /api/networkstate, /healthz or /readyz\n"});
    }
}

HttpResponse Admin::health() const {
    std::string faults;
    for (unsigned worker = 0; worker < host_.config.workers; ++worker) {
        const Counter& last_tick = host_.dataplane.pipeline(worker).context().counters.last_tick_ns;
        if (Clock::now() - Time(std::chrono::nanoseconds(last_tick.get())) >
            host_.config.link_timeout) {
            faults += "worker " + std::to_string(worker) + " has not run for link_timeout_ms\n";
        }
    }
    return faults.empty() ? HttpResponse{200, plain_text, "ok\n"}
                          : HttpResponse{503, plain_text, faults};
}

} // namespace trunkline::ctrl
