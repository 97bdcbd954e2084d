#pragma once

#include "ctrl/io/sockets.hh"
#include "ctrl/refusals.hh"

namespace trunkline::ctrl {

inline constexpr std::string_view plain_text = "text/plain; charset=utf-8";

struct HttpResponse {
    unsigned status;
    std::string_view content_type;
    std::string body;
};

/// A small, read-only HTTP/1.1 server.
class HttpServer {
public:
    /// Both run on the server's loop.
    using Respond = std::function<void(HttpResponse)>;
    using Handler = std::function<void(std::string_view path, Respond)>;

    HttpServer(Loop& loop, wire::Descriptor listener, CounterSet<Refusal>& refusals,
               Handler handler);

private:
    class Session;
    struct Shared;

    std::shared_ptr<Shared> shared_;
    Acceptor acceptor_;
};

} // namespace trunkline::ctrl
