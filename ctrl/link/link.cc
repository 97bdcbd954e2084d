#include "ctrl/link/link.hh"

#include "ctrl/link/messages.hh"
#include "nic/dpdk/port.hh"

#include <netinet/tcp.h>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t message_bytes_max = 32 * mib;

} // namespace

Link::Link(const Host& host, LinkOpener& opener, LinkObserver& observer, std::uint64_t id,
           const OpenedConnection& liveness, Origin origin)
    : host_(host), opener_(opener), observer_(observer), id_(id), peer_(liveness.peer),
      peer_hello_(liveness.hello), origin_(std::move(origin)), liveness_(liveness.connection),
      lanes_(*this), opened_at_(Clock::now()) {
    note_cert_chain(liveness);
}

void Link::note_cert_chain(const OpenedConnection& opened) {
    const tls::CertChain& shown = opened.connection->session()->cert_chain();
    if (std::ranges::count(cert_chains_, shown) == 0) {
        cert_chains_.push_back(shown);
    }
}

void Link::close_if_distrusted() {
    for (const tls::CertChain& cert_chain : cert_chains_) {
        if (const std::string_view fault = host_.trust.fault_in(cert_chain); !fault.empty()) {
            close(std::string(fault));
        }
    }
}

void Link::close_if_metering_differs() {
    if (is_metered_here_ != host_.config.meters(peer_.node())) {
        close("net_metered_links has changed");
    }
}

// The kernel's keep-alives hold a NAT's mapping open on a connection that has nothing to say.
void Link::tune(const Connection& connection) const {
    if (is_metered()) {
        const auto idle = Keepalive::metered_interval + 10s;
        set_option(connection.fd(), IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(idle.count()));
    }
}

proto::Hello Link::opening_hello(const Host& host, std::uint64_t id) {
    proto::Hello hello;
    hello.set_link(id);
    hello.set_expands(true);
    if (host.config.dataplane_parallel_connections) {
        hello.set_lanes_wanted(host.config.dataplane_shards);
        hello.set_lanes_max(host.config.net_connections_max);
    }
    if (host.dpdk != nullptr) {
        hello.set_dpdk_ip(std::string(text_of(object_bytes(host.dpdk->address().ip))));
        hello.set_dpdk_udp_port(host.dpdk->address().port);
    }
    return hello;
}

void Link::start(std::uint64_t lost_link) {
    if (target() && is_metered_here_ && peer_hello_.expands() && !peer_hello_.is_metered()) {
        close_at_next_poll("net_metered_links has changed"); // Since our hello left.
    }
    listen(*liveness_, &Link::on_liveness_message);
    if (!we_decide()) {
        proto::LinkMessage message;
        message.mutable_offer()->set_lost_link(lost_link);
        send_message(*liveness_, message);
    }
}

void Link::listen(Connection& connection, void (Link::*on_message)(const proto::LinkMessage&)) {
    tune(connection);
    connection.set_dscp(host_.config.controlplane_dscp);
    connection.attach(host_.control, message_bytes_max,
                      {nullptr,
                       [this, on_message](const wire::RecordHeader& header, Bytes body) {
                           if (const auto message = parse_message(header, body)) {
                               (this->*on_message)(*message);
                           } else {
                               close("it sent a malformed message");
                           }
                       },
                       [this](const std::string& reason) { close(reason); }});
}

void Link::on_liveness_message(const proto::LinkMessage& message) {
    const Time now = Clock::now();
    keepalive_.on_heard(now);
    proto::LinkMessage reply;
    if (message.has_ping()) {
        *reply.mutable_pong() = message.ping();
        send_message(*liveness_, reply);
    } else if (message.has_pong()) {
        keepalive_.on_pong(now, Time(std::chrono::nanoseconds(message.pong().sent_ns())));
    } else if (state_ != State::offered) {
        if (message.has_lane_closed()) {
            lanes_.on_closed_by_peer(message.lane_closed().lane_serial());
        } else if (message.has_lanes_wanted()) {
            lanes_.on_wanted_by_peer(message.lanes_wanted().count());
        } else if (message.has_routed() && state_ == State::ready) {
            observer_.on_message(*this, message);
        } else if (message.has_goodbye()) {
            observer_.on_message(*this, message);
            close("it is shutting down");
        }
    } else if (message.has_offer() && we_decide()) {
        reply.mutable_verdict()->set_is_adopted(
            observer_.should_adopt(*this, message.offer().lost_link()));
        send_message(*liveness_, reply);
        conclude(reply.verdict().is_adopted());
    } else if (message.has_verdict() && !we_decide()) {
        conclude(message.verdict().is_adopted());
    }
}

void Link::conclude(bool is_adopted) {
    if (!is_adopted) {
        close("there is a link to " + peer_.node() + " already");
        return;
    }
    state_ = State::adopted;
    was_adopted_ = true;
    observer_.on_adopted(*this);
    if (target()) {
        proto::Hello hello;
        hello.set_purpose(proto::Hello::RPC);
        dial(std::move(hello), [this](const OpenedConnection& opened) {
            if (opened.error.empty()) {
                open_rpc(opened.connection);
            } else {
                close("cannot open the RPC connection: " + opened.error);
            }
        });
    }
}

void Link::open_rpc(std::shared_ptr<Connection> connection) {
    rpc_ = std::move(connection);
    listen(*rpc_, &Link::on_rpc_message);
    state_ = State::ready;
    observer_.on_ready(*this);
}

void Link::dial(proto::Hello hello, LinkOpener::Done done) {
    hello.set_link(id_);
    // Not the name again: its look-up may hang, and its other addresses may be silent or lead to
    // another gateway.
    std::string reached = address().substr(0, address().rfind(':'));
    if (reached.starts_with('[')) {
        reached = reached.substr(1, reached.size() - 2);
    }
    opener_.dial({std::move(reached), target()->port}, std::move(hello),
                 [weak = weak_from_this(), finish = std::move(done)](OpenedConnection opened) {
                     const auto link = weak.lock();
                     if (!link || link->state_ == State::closed) {
                         return;
                     }
                     if (opened.error.empty() && (opened.peer != link->peer_ ||
                                                  opened.hello.run() != link->peer_hello_.run())) {
                         opened = {.error = "another gateway answered at that address"};
                     }
                     if (opened.error.empty()) {
                         link->note_cert_chain(opened);
                     }
                     finish(std::move(opened));
                 });
}

void Link::accept(const OpenedConnection& opened) {
    const proto::Hello::Purpose purpose = opened.hello.purpose();
    note_cert_chain(opened);
    if (purpose == proto::Hello::RPC && state_ == State::adopted) {
        opener_.answer(*opened.connection, {});
        open_rpc(opened.connection);
    } else if (purpose == proto::Hello::LANE && state_ == State::ready) {
        lanes_.accept(opened);
    } else {
        LinkOpener::refuse(*opened.connection, "the link has no use for this connection now");
    }
}

void Link::poll(Time now) {
    const Config& config = host_.config;
    if (state_ == State::closed) {
        return;
    }
    keepalive_.on_lanes(lanes_.totals(), now);
    if (!close_reason_.empty()) {
        close(std::string(close_reason_));
    } else if (keepalive_.is_dead(now)) {
        close("silent for link_timeout_ms");
    } else if (state_ != State::ready && now - opened_at_ > 2 * config.handshake_timeout) {
        close("it was not set up within twice handshake_timeout_ms");
    } else if (keepalive_.take_ping(now)) {
        proto::LinkMessage message;
        message.mutable_ping()->set_sent_ns(now.time_since_epoch() / 1ns);
        send_message(*liveness_, message);
    }
    if (state_ == State::ready) {
        lanes_.poll(now);
    }
}

void Link::send(const proto::LinkMessage& message) {
    if (state_ == State::ready && message.routed().has_tick()) {
        send_message(*liveness_, message);
    } else if (state_ == State::ready) {
        keepalive_.on_sent(Clock::now());
        send_message(*rpc_, message);
    }
}

void Link::say_goodbye(bool lost_nothing) {
    proto::LinkMessage message;
    message.mutable_goodbye()->set_run(host_.dataplane.settings().run);
    message.mutable_goodbye()->set_lost_nothing(lost_nothing);
    send_message(*liveness_, message);
}

void Link::close(const std::string& reason) {
    if (std::exchange(state_, State::closed) == State::closed) {
        return;
    }
    close_reason_ = reason;
    liveness_->detach();
    if (rpc_) {
        rpc_->detach();
    }
    lanes_.close_all();
    observer_.on_closed(*this);
}

} // namespace trunkline::ctrl
