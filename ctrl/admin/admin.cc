#include "ctrl/admin/admin.hh"

#include "dataplane/pipeline.hh"

namespace trunkline::ctrl {

Admin::Admin(const Host& host, StatusSource status)
    : host_(host), status_(std::move(status)),
      server_(host.setup,
              listen_tcp({host.config.admin_bind_address, host.config.admin_port}, "admin_port"),
              host.refusals.admin,
              [this](std::string_view path, const HttpServer::Respond& respond) {
                  route(path, respond);
              }) {}

void Admin::route(std::string_view path, const HttpServer::Respond& respond) {
    if (path == "/metrics") {
        with_status([this, respond](const Status& status) {
            respond(
                {200, "text/plain; version=0.0.4; charset=utf-8", render_metrics(host_, status)});
        });
    } else if (path == "/api/status") {
        with_status([this, respond](const Status& status) {
            respond({200, "application/json", render_json(host_, status)});
        });
    } else if (path == "/healthz") {
        respond(health());
    } else if (path == "/readyz") {
        with_status([respond](const Status&) { respond({200, plain_text, "ready\n"}); });
    } else {
        respond({404, plain_text, "try /metrics, /api/status, /healthz or /readyz\n"});
    }
}

// `use` holds an HTTP session, so it is moved along, and never freed on the control core.
void Admin::with_status(std::function<void(const Status&)> use) {
    const auto held = std::make_shared<std::function<void(const Status&)>>(std::move(use));
    host_.control.post([this, held] {
        status_([this, held](Status status) {
            host_.setup.post(
                [held, copy = std::move(status)] { std::exchange(*held, nullptr)(copy); });
        });
    });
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
