#include "perf/brokers/broker_load.hh"

#include "base/event/sockets.hh"
#include "perf/brokers/broker_protocols.hh"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <system_error>
#include <thread>

namespace trunkline::perf {
namespace {

constexpr std::size_t batch_bytes = 256 * kib;
/// What a small frame counts for in the window, which a slow broker must drain after each run.
constexpr std::size_t charge_bytes_min = 256;
constexpr timeval socket_patience{.tv_sec = 30, .tv_usec = 0};
// Both are shorter than any numbered body.
constexpr std::string_view probe_body = "probe";
constexpr std::string_view last_body = "last";

BrokerProtocol protocol_named(std::string_view name) {
    return name == "nats"          ? nats_protocol()
           : name == "stomp"       ? stomp_protocol("/topic/load")
           : name == "stomp-queue" ? stomp_protocol("/queue/load")
                                   : tunnel_protocol();
}

/// A blocking connection that has been greeted. With a listener, it is accepted and not dialled.
class BrokerConnection {
public:
    BrokerConnection(const BrokerProtocol& protocol, std::uint16_t port, std::size_t body_bytes,
                     const Descriptor& listener = {})
        : protocol_(protocol), port_(port), socket_(listener ? accept(listener) : dial()),
          input_(4 * (body_bytes + batch_bytes)) {
        set_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY, 1);
        for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
            set_option(socket_.get(), SOL_SOCKET, option, socket_patience);
        }
        request(protocol.opened);
    }

    void write(std::string_view text) {
        while (!text.empty()) {
            text.remove_prefix(check(::send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL),
                                     "cannot write to"));
        }
    }

    void request(std::string_view text) {
        write(text);
        for (bool is_confirmed = text.empty(); !is_confirmed;) {
            read([&](const Utterance& said) {
                is_confirmed |= said.kind == Utterance::Kind::confirmation;
            });
        }
    }

    /// Waits for input, and hands over what that completes.
    void read(auto on_utterance) {
        receive();
        while (const auto said = protocol_.parse({input_.data() + start_, end_ - start_})) {
            start_ += said->length;
            if (said->kind == Utterance::Kind::ping) {
                write(protocol_.pong);
            }
            on_utterance(*said);
        }
    }

    /// Fails a write that another thread is blocked in.
    void shut_down() { ::shutdown(socket_.get(), SHUT_RDWR); }

private:
    Descriptor dial() const {
        Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
        const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}, {}};
        check(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              "cannot connect to");
        return socket;
    }

    Descriptor accept(const Descriptor& listener) const {
        pollfd caller{.fd = listener.get(), .events = POLLIN};
        ::poll(&caller, 1, socket_patience.tv_sec * 1000);
        Descriptor socket(::accept(listener.get(), nullptr, nullptr));
        check(socket.get(), "nobody called");
        return socket;
    }

    void receive() {
        if (start_ == end_ || start_ > input_.size() / 2) {
            std::memmove(input_.data(), input_.data() + start_, end_ - start_);
            end_ -= std::exchange(start_, 0);
        }
        const std::size_t count =
            check(::recv(socket_.get(), input_.data() + end_, input_.size() - end_, 0),
                  "nothing came from");
        if (count == 0) {
            throw std::runtime_error("the server on port " + std::to_string(port_) + " hung up");
        }
        end_ += count;
    }

    std::size_t check(ssize_t result, const char* failure) const {
        if (result < 0) {
            const int error = errno == EAGAIN ? ETIMEDOUT : errno;
            throw std::system_error(error, std::generic_category(),
                                    failure + (" port " + std::to_string(port_)));
        }
        return result;
    }

    const BrokerProtocol& protocol_;
    std::uint16_t port_;
    Descriptor socket_;
    std::vector<char> input_;
    std::size_t start_ = 0;
    std::size_t end_ = 0;
};

class BrokerLoad {
public:
    BrokerLoad(const BrokerLoadOptions& options, Board& board)
        : options_(options), board_(board), protocol_(protocol_named(options.protocol)),
          plan_{.sizes = {options.body_bytes}, .keys = 1, .frames_per_s = options.frames_per_s},
          window_frames_(std::max<std::size_t>(
              1, options.window_bytes / std::max(options.body_bytes, charge_bytes_min))),
          listener_(protocol_.subscription.empty()
                        ? listen_tcp({"127.0.0.1", options.subscribe_port}, "--subscribe-port")
                        : Descriptor()),
          publisher_(protocol_, options.publish_port, 0),
          subscriber_(protocol_, options.subscribe_port, options.body_bytes, listener_),
          checker_(plan_, &board.timetable) {}

    void run() {
        subscriber_.request(protocol_.subscription);
        auto frames_sent = std::async(std::launch::async, [this] { return publish(); });
        try {
            while (!has_last_) {
                receive();
                board_.post(checker_.tally());
                allow(board_.should_stop ? stop : checker_.tally().frames + window_frames_);
            }
            board_.frames_sent.set(frames_sent.get());
            board_.is_flushed = true;
        } catch (...) {
            allow(stop);
            publisher_.shut_down();
            throw;
        }
    }

private:
    static constexpr std::uint64_t stop = UINT64_MAX;

    std::string message(std::string_view body) const {
        return protocol_.head(body.size()).append(body).append(protocol_.tail);
    }

    std::uint64_t publish() {
        // Not every broker's confirmation means that the subscription has reached its peer.
        while (allowed_ == 0) {
            publisher_.write(message(probe_body));
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
        const std::string blank = message(std::string(options_.body_bytes, '\0'));
        const std::size_t body_offset = protocol_.head(options_.body_bytes).size();
        const bool is_paced = plan_.frames_per_s > 0;
        const std::size_t frames =
            is_paced ? 1 : std::clamp<std::size_t>(batch_bytes / blank.size(), 1, window_frames_);
        std::string batch;
        for (std::size_t i = 0; i < frames; ++i) {
            batch += blank;
        }
        const MutableBytes bytes = std::as_writable_bytes(std::span(batch));
        Pacer pacer(board_.timetable);
        std::uint64_t sent = 0;
        for (std::uint64_t allowed = 0; (allowed = allowed_) != stop;) {
            if (sent + frames > allowed) {
                allowed_.wait(allowed);
                continue;
            }
            if (is_paced) {
                pacer.wait_until(plan_.due(sent));
            }
            for (std::size_t at = body_offset; at < bytes.size(); at += blank.size()) {
                fill_body(sent++, 0, bytes.subspan(at, options_.body_bytes));
            }
            publisher_.write(batch);
        }
        publisher_.write(message(last_body));
        return sent;
    }

    void allow(std::uint64_t frames) {
        if (allowed_ != stop) {
            allowed_ = frames;
            allowed_.notify_one();
        }
    }

    void receive() {
        for (bool has_message = false; !has_message;) {
            subscriber_.read([&](const Utterance& said) {
                if (said.kind != Utterance::Kind::message) {
                    return;
                }
                has_message = true;
                if (said.body == last_body) {
                    has_last_ = true;
                } else if (said.body != probe_body) {
                    checker_.check(0, bytes_of(said.body));
                }
            });
        }
    }

    const BrokerLoadOptions options_;
    Board& board_;
    const BrokerProtocol protocol_;
    const Plan plan_;
    const std::size_t window_frames_;
    Descriptor listener_;
    BrokerConnection publisher_;
    BrokerConnection subscriber_;
    Checker checker_;
    bool has_last_ = false;
    std::atomic<std::uint64_t> allowed_ = 0; // How many frames may be sent in all, or `stop`.
};

} // namespace

BridgeResult run_broker_load(const BrokerLoadOptions& options) {
    Rig rig;
    for (const pid_t server : options.servers) {
        rig.count_cpu_of(server);
    }
    rig.spawn([&] { BrokerLoad(options, rig.board()).run(); });
    return rig.finish(rig.measure(std::chrono::round<Duration>(Seconds(options.seconds)), {},
                                  std::chrono::round<Duration>(Seconds(options.warm_up_s))));
}

} // namespace trunkline::perf
