#pragma once

#include "gateway/admin/http_server.hh"
#include "gateway/host.hh"

namespace trunkline::gateway {

/// The routes of `admin_port`. It runs on the setup thread.
class Admin {
public:
    using Page = std::function<HttpResponse(const HttpRequest&)>;

    explicit Admin(const Host& host);

    /// For browsers: it is served only to operators, and under the gateway's addresses and
    /// `admin_host_names`.
    void add_page(std::string_view path, Page page) { pages_.emplace(path, std::move(page)); }

private:
    bool is_own_name(std::string_view host) const;
    bool answers_to(const HttpRequest& request) const;
    HttpResponse ask_for_login(const HttpRequest& request) const;
    void admit(const HttpRequest& request, const HttpServer::Respond& respond);
    void route(const HttpRequest& request, bool is_public, const HttpServer::Respond& respond);

    /// Runs `take` on the control core, with a function that takes its `Copy` to `use` here.
    template <typename Copy>
    void ask(auto take, std::function<void(const Copy&)> use);

    const Host& host_;
    std::map<std::string_view, Page> pages_;
    std::optional<HttpServer> server_;
};

} // namespace trunkline::gateway
