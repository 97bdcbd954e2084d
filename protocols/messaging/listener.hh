#pragma once

#include "ctrl/host.hh"
#include "protocols/messaging/protocol_sniffer.hh"

#include <list>

namespace trunkline::ctrl {

/// One port of another product's protocol, on the setup thread. It sees connections through their
/// doorways, which are bounded in time and in number; when they are full the oldest must leave.
class Listener {
public:
    struct Settings {
        std::string port_key;
        HostPort address;
        const tls::Context* tls; // Null if there is none to offer.
        ProtocolSniffer::Http http;
        CounterSet<Refusal>& refusals;
    };
    /// Runs on the control core. `overdue` is set for one that has said nothing, and is only to be
    /// told why it cannot stay.
    using Entered = std::function<void(ProtocolSniffer& doorway, const std::string& overdue)>;

    Listener(const Host& host, Settings settings, Entered on_entered);

    /// Any thread may call it.
    void report(Refusal refusal, const std::string& address, const std::string& reason) const;

private:
    struct Guest {
        Guest(Loop& loop, std::shared_ptr<ProtocolSniffer> its_doorway)
            : doorway(std::move(its_doorway)), watch(loop, doorway->fd()), deadline(loop) {}

        std::shared_ptr<ProtocolSniffer> doorway;
        Watch watch;
        Timer deadline;
    };
    using Guests = std::list<Guest>;

    void accept(Socket socket);
    void serve(Guests::iterator guest);
    void expel(Guests::iterator guest, Refusal refusal, unsigned http_status,
               const std::string& reason);
    void see_out(Guests::iterator guest, const std::string& overdue);

    const Host& host_;
    Settings settings_;
    Entered on_entered_;
    Guests guests_;
    Acceptor acceptor_;
};

} // namespace trunkline::ctrl
