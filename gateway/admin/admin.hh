#pragma once

#include "ctrl/host.hh"
#include "gateway/admin/http_server.hh"
#include "gateway/admin/status.hh"
#include "services/dashboard/dashboard.hh"

namespace trunkline::ctrl {

class StatusCollector;

/// The routes of `admin_port`. It runs on the setup thread.
class Admin {
public:
    Admin(const Host& host, StatusCollector& inspector);

private:
    bool answers_to(const HttpRequest& request) const;
    void route(const HttpRequest& request, const HttpServer::Respond& respond);

    /// Has the control core make a `Copy` with `take`, and gives it to `use` here.
    template <typename Copy, typename Take>
    void ask(Take take, std::function<void(const Copy&)> use);

    const Host& host_;
    StatusCollector& inspector_;
    Dashboard dashboard_;
    HttpServer server_;
};

} // namespace trunkline::ctrl
