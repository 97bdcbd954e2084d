#pragma once

#include "ctrl/admin/http_server.hh"
#include "ctrl/host.hh"
#include "ctrl/status.hh"

namespace trunkline::ctrl {

/// The routes of `admin_port`. It runs on the setup thread.
class Admin {
public:
    /// Called on the control core, and answers there.
    using StatusSource = std::function<void(std::function<void(Status)>)>;

    Admin(const Host& host, StatusSource status);

private:
    void route(std::string_view path, const HttpServer::Respond& respond);
    void with_status(std::function<void(const Status&)> use);
    HttpResponse health() const;

    const Host& host_;
    StatusSource status_;
    HttpServer server_;
};

} // namespace trunkline::ctrl
