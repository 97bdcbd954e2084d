#include "protocols/websocket/upgrade.hh"

#include "base/text/base64.hh"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/websocket/rfc6455.hpp>
#include <openssl/sha.h>

namespace trunkline::gateway::websocket {
namespace {

namespace http = boost::beast::http;
using Request = http::request<http::empty_body>;

constexpr std::string_view accept_suffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

std::string_view without_port(std::string_view authority) {
    return authority.ends_with(']') ? authority : authority.substr(0, authority.rfind(':'));
}

Upgrade::Origin origin_of(const Request& request) {
    const std::string_view origin = request[http::field::origin];
    const std::size_t scheme_end = origin.find("://");
    const std::string_view host =
        scheme_end != origin.npos ? without_port(origin.substr(scheme_end + 3)) : origin;
    if (origin.empty() || host == "localhost" || host == "127.0.0.1" || host == "[::1]") {
        return Upgrade::Origin::none_or_loopback;
    }
    return host == without_port(request[http::field::host]) ? Upgrade::Origin::this_host
                                                            : Upgrade::Origin::elsewhere;
}

std::string key_in(const Request& request) {
    const std::string_view authorization = request[http::field::authorization];
    const std::string_view scheme = authorization.substr(0, authorization.find(' '));
    const std::string_view credentials =
        authorization.substr(std::min(scheme.size() + 1, authorization.size()));
    if (const std::string_view key = request["cresco_service_key"]; !key.empty()) {
        return std::string(key);
    }
    if (boost::beast::iequals(scheme, "Basic")) {
        const std::string pair = from_base64(credentials).value_or("");
        return pair.substr(pair.find(':') + 1);
    }
    return std::string(boost::beast::iequals(scheme, "Bearer") ? credentials : "");
}

} // namespace

std::optional<std::variant<Upgrade, Rejection>> parse_upgrade(std::string_view input) {
    const std::string_view text = input.substr(0, request_bytes_max);
    http::request_parser<http::empty_body> parser;
    boost::system::error_code error;
    const std::size_t used = parser.put(boost::asio::buffer(text), error);
    if (error == http::error::need_more && text.size() < request_bytes_max) {
        return std::nullopt;
    }
    if (error == http::error::need_more || error == http::error::header_limit) {
        return Rejection{431, "a request's headers can have 8 KiB at most"};
    }
    if (error) {
        return Rejection{400, "that is not an HTTP request: " + error.message()};
    }
    const Request& request = parser.get();
    const std::string_view nonce = request[http::field::sec_websocket_key];
    if (!boost::beast::websocket::is_upgrade(request) || nonce.empty() ||
        request[http::field::sec_websocket_version] != "13") {
        return Rejection{426, "this port is for WebSockets of version 13"};
    }
    const std::string_view target = request.target();
    Upgrade upgrade{used,
                    std::string(target.substr(0, target.find('?'))),
                    std::string(nonce),
                    {},
                    key_in(request),
                    origin_of(request)};
    for (auto [field, end] = request.equal_range(http::field::sec_websocket_protocol); field != end;
         ++field) {
        for (const std::string_view protocol : http::token_list(field->value())) {
            upgrade.protocols.emplace_back(protocol);
        }
    }
    return upgrade;
}

std::string Upgrade::accept(std::string_view protocol) const {
    const std::string proof = nonce + std::string(accept_suffix);
    std::array<char, SHA_DIGEST_LENGTH> digest{};
    ::SHA1(reinterpret_cast<const unsigned char*>(proof.data()), proof.size(),
           reinterpret_cast<unsigned char*>(digest.data()));
    std::string response = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                           "Connection: Upgrade\r\nSec-WebSocket-Accept: " +
                           to_base64({digest.data(), digest.size()});
    if (!protocol.empty()) {
        response.append("\r\nSec-WebSocket-Protocol: ").append(protocol);
    }
    return response + "\r\n\r\n";
}

std::string Rejection::response() const {
    return "HTTP/1.1 " + std::to_string(status) + " " +
           std::string(http::obsolete_reason(http::int_to_status(status))) +
           (status == 401 ? "\r\nWWW-Authenticate: Bearer" : "") +
           (status == 426 ? "\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13" : "") +
           "\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: " +
           std::to_string(reason.size() + 1) + "\r\n\r\n" + reason + "\n";
}

} // namespace trunkline::gateway::websocket
