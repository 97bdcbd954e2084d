#include "gateway/admin/http_server.hh"

#include "base/os/descriptor_limit.hh"
#include "ctrl/net/source_shares.hh"

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <sstream>

namespace trunkline::gateway {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::size_t sessions_max = 128;
/// A request that is crowded out is still worked on, so those have a bound of their own.
constexpr std::size_t unanswered_max = 8 * sessions_max;

/// The dashboard may use its own files and socket, and cannot turn a string into markup.
constexpr std::string_view content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

} // namespace

struct HttpServer::Shared {
    Duration timeout;
    CounterSet<Refusal>& refusals;
    Handler handler;
    std::map<ctrl::SourceShares::Id, Session*> sessions; // But for those that were crowded out.
    ctrl::SourceShares shares;
    ctrl::SourceShares::Id next_id = 0;
    std::size_t unanswered = 0;
};

/// One request and its response. Closing after each keeps idle connections from using up the limit.
class HttpServer::Session : public std::enable_shared_from_this<Session> {
public:
    Session(Loop& loop, Socket socket, std::shared_ptr<Shared> shared)
        : socket_(loop.asio(), {AF_INET, IPPROTO_TCP}, socket.descriptor.release()),
          address_(std::move(socket.address)), deadline_(loop), shared_(std::move(shared)),
          id_(shared_->next_id++) {
        shared_->sessions.emplace(id_, this);
        shared_->shares.add(id_, ctrl::SourceShares::source_of(socket_.native_handle()));
    }
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session() { leave(); }

    void start() {
        deadline_.set(shared_->timeout, [this] {
            if (is_reading_) {
                is_late_ = true;
                ::shutdown(socket_.native_handle(), SHUT_RD);
            }
        });
        http::async_read(socket_, buffer_, request_,
                         [self = shared_from_this()](error_code error, std::size_t) {
                             self->on_request(error);
                         });
    }

    /// An unfinished request ends at once, and is answered with 503.
    void crowd_out() {
        leave();
        if (is_reading_) {
            ::shutdown(socket_.native_handle(), SHUT_RD);
        } else {
            shared_->refusals[Refusal::limit].add();
            socket_.close();
        }
    }

private:
    void leave() {
        shared_->sessions.erase(id_);
        shared_->shares.remove(id_);
    }

    void on_request(error_code error) {
        is_reading_ = false;
        if (!shared_->sessions.contains(id_) || shared_->unanswered == unanswered_max) {
            shared_->refusals[Refusal::limit].add();
            respond({503, plain_text, "too many requests are under way\n"});
        } else if (error == http::error::header_limit) {
            shared_->refusals[Refusal::limit].add();
            respond({431, plain_text, "a request's headers can have 8 KiB at most\n"});
        } else if (error && is_late_) {
            shared_->refusals[Refusal::incomplete].add();
            respond({408, plain_text, "the request did not come in time\n"});
        } else if (error) {
            const bool is_malformed =
                error.category() == make_error_code(http::error::bad_method).category() &&
                error != http::error::end_of_stream;
            shared_->refusals[is_malformed ? Refusal::malformed : Refusal::incomplete].add();
            respond({400, plain_text, error.message() + "\n"});
        } else if (request_.method() != http::verb::get && request_.method() != http::verb::head) {
            response_.set(http::field::allow, "GET, HEAD");
            respond({405, plain_text, "only GET and HEAD\n"});
        } else {
            const std::string_view target = request_.target();
            std::ostringstream head;
            head << request_.base();
            ++shared_->unanswered;
            shared_->handler({target.substr(0, target.find('?')), request_[http::field::host],
                              request_[http::field::origin], request_[http::field::authorization],
                              head.view(), address_, socket_.native_handle()},
                             [self = shared_from_this()](HttpResponse response) {
                                 --self->shared_->unanswered;
                                 self->respond(std::move(response));
                             });
        }
    }

    void respond(HttpResponse response) {
        if (response.take_over) {
            response.take_over(Descriptor(socket_.release()));
            return;
        }
        response_.result(response.status);
        if (response_.result() == http::status::upgrade_required) {
            response_.set(http::field::upgrade, "websocket");
            response_.set(http::field::sec_websocket_version, "13");
        } else if (response_.result() == http::status::unauthorized) {
            response_.set(http::field::www_authenticate,
                          R"(Basic realm="Trunkline", charset="UTF-8")");
        }
        response_.set(http::field::content_type, response.content_type);
        response_.set("X-Content-Type-Options", "nosniff");
        response_.set("Content-Security-Policy", content_policy);
        response_.set("Cross-Origin-Resource-Policy", "same-origin");
        response_.set(http::field::cache_control, "no-store");
        response_.keep_alive(false);
        response_.content_length(response.body.size());
        if (request_.method() != http::verb::head) {
            response_.body() = std::move(response.body);
        }
        deadline_.set(shared_->timeout, [this] {
            shared_->refusals[Refusal::incomplete].add();
            socket_.close();
        });
        http::async_write(socket_, response_,
                          [self = shared_from_this()](error_code, std::size_t) {});
    }

    asio::generic::stream_protocol::socket socket_;
    std::string address_;
    Timer deadline_;
    std::shared_ptr<Shared> shared_;
    ctrl::SourceShares::Id id_;
    bool is_reading_ = true;
    bool is_late_ = false;
    boost::beast::flat_buffer buffer_;
    http::request<http::empty_body> request_;
    http::response<http::string_body> response_;
};

HttpServer::HttpServer(Loop& loop, Descriptor listener, Duration timeout,
                       CounterSet<Refusal>& refusals, Handler handler)
    : shared_(std::make_shared<Shared>(timeout, refusals, std::move(handler))),
      acceptor_(loop, std::move(listener), [this, &loop](Socket socket) {
          std::make_shared<Session>(loop, std::move(socket), shared_)->start();
          if (shared_->sessions.size() > std::min(sessions_max, descriptor_limit() / 8)) {
              shared_->sessions.at(shared_->shares.first_to_go())->crowd_out();
          }
      }) {}

} // namespace trunkline::gateway
