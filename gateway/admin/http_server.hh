#pragma once

#include "base/event/sockets.hh"
#include "ctrl/net/refusals.hh"

namespace trunkline::gateway {

using ctrl::Refusal;

inline constexpr std::string_view plain_text = "text/plain; charset=utf-8";

/// Its views last until the handler returns.
struct HttpRequest {
    std::string_view path;
    std::string_view host; // Empty, like the next two, if the header is missing.
    std::string_view origin;
    std::string_view authorization;
    std::string_view head;    // All of it, as text.
    std::string_view address; // The client's.
    int socket;
};

struct HttpResponse {
    unsigned status;
    std::string_view content_type;
    std::string body;

    /// If it is set, nothing is sent, and the connection is handed to it.
    std::function<void(Descriptor)> take_over;
};

/// A small, read-only HTTP/1.1 server.
class HttpServer {
public:
    /// Both run on the server's loop.
    using Respond = std::function<void(HttpResponse)>;
    using Handler = std::function<void(const HttpRequest&, Respond)>;

    /// A client has `timeout` to send its request, and as long again to take the response. The
    /// handler's own time does not count against it.
    HttpServer(Loop& loop, Descriptor listener, Duration timeout, CounterSet<Refusal>& refusals,
               Handler handler);

private:
    class Session;
    struct Shared;

    std::shared_ptr<Shared> shared_;
    Acceptor acceptor_;
};

} // namespace trunkline::gateway
