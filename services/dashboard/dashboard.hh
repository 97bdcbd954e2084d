#pragma once

#include "ctrl/host.hh"
#include "gateway/admin/http_server.hh"
#include "gateway/admin/status.hh"
#include "services/dashboard/viewer.hh"

#include <list>

namespace trunkline::ctrl {

/// Serves the page, and pushes updates to those who have it open. It runs on the setup thread,
/// and does nothing while nobody looks.
class Dashboard {
public:
    using Use = std::function<void(const Overview&)>;

    /// `take_overview` calls back on the setup thread.
    Dashboard(const Host& host, std::function<void(Use)> take_overview)
        : host_(host), take_overview_(std::move(take_overview)) {}

    static bool has(std::string_view path);
    HttpResponse serve(const HttpRequest& request);

    /// Any thread may call it.
    Status::Viewers viewers() const {
        return {present_.get(), updates_skipped_.get(), stalled_.get()};
    }

private:
    HttpResponse admit(const HttpRequest& request);
    HttpResponse refuse(Refusal refusal, unsigned status, const std::string& reason);
    void update();
    void push(const std::string& message);

    const Host& host_;
    std::function<void(Use)> take_overview_;
    std::list<Viewer> viewers_;
    bool is_updating_ = false;
    Timer next_update_{host_.setup};
    Counter present_;
    Counter updates_skipped_;
    Counter stalled_;
};

} // namespace trunkline::ctrl
