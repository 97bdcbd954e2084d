#include "protocols/messaging/listener.hh"

namespace trunkline::ctrl {
namespace {

constexpr std::size_t doorways_max = 1024;

} // namespace

Listener::Listener(const Host& host, Settings settings, Entered on_entered)
    : host_(host), settings_(std::move(settings)), on_entered_(std::move(on_entered)),
      acceptor_(host.setup, listen_tcp(settings_.address, settings_.port_key),
                [this](Socket socket) { accept(std::move(socket)); }) {}

void Listener::report(Refusal refusal, const std::string& address,
                      const std::string& reason) const {
    host_.setup.post([this, refusal,
                      text = "refused a client of " + settings_.port_key + " at " + address + ": " +
                             reason] { host_.refusals.report(settings_.refusals, refusal, text); });
}

void Listener::accept(Socket socket) {
    if (guests_.size() == doorways_max) {
        expel(guests_.begin(), Refusal::limit, 503, "too many handshakes are under way");
    }
    const auto guest = guests_.emplace(
        guests_.end(), host_.setup,
        std::make_shared<ProtocolSniffer>(std::move(socket), settings_.tls, settings_.http));
    guest->deadline.set(host_.config.handshake_timeout, [this, guest] {
        expel(guest, Refusal::incomplete, 408, "no handshake within handshake_timeout_ms");
    });
    serve(guest);
}

void Listener::serve(Guests::iterator guest) {
    if (guest->doorway->advance()) {
        see_out(guest, {});
    } else {
        guest->watch.when_readable([this, guest] { serve(guest); });
    }
}

void Listener::expel(Guests::iterator guest, Refusal refusal, unsigned http_status,
                     const std::string& reason) {
    if (settings_.http == ProtocolSniffer::Http::always || !guest->doorway->is_silent()) {
        guest->doorway->give_up(refusal, http_status, reason);
    } else {
        report(refusal, guest->doorway->address(), reason);
    }
    see_out(guest, reason);
}

void Listener::see_out(Guests::iterator guest, const std::string& overdue) {
    const std::shared_ptr<ProtocolSniffer> doorway = std::move(guest->doorway);
    guests_.erase(guest);
    if (const auto& failure = doorway->failure()) {
        report(failure->refusal, doorway->address(), failure->reason);
    } else {
        host_.control.post([this, doorway, overdue] { on_entered_(*doorway, overdue); });
    }
}

} // namespace trunkline::ctrl
