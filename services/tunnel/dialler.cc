#include "services/tunnel/dialler.hh"

#include "base/event/dial_any.hh"
#include "nic/uring/polled_socket.hh"

#include <algorithm>

namespace trunkline::gateway::tunnel {
namespace {

/// By what is known before the name is resolved.
bool could_allow(const TunnelRule& rule, const HostPort& target) {
    return (rule.port == 0 || rule.port == target.port) &&
           (rule.network || rule.name == target.host);
}

} // namespace

std::vector<IpAddress> allowed_addresses(std::span<const TunnelRule> rules, const HostPort& target,
                                         std::vector<IpAddress> resolved) {
    std::erase_if(resolved, [&](const IpAddress& address) {
        // The kernel would take the wildcard for this host.
        return address.is_unspecified() || std::ranges::none_of(rules, [&](const TunnelRule& rule) {
                   return could_allow(rule, target) &&
                          (!rule.network || rule.network->contains(address));
               });
    });
    return resolved;
}

void Dialler::find(const HostPort& target, const Done& failed,
                   const std::function<void(std::vector<IpAddress>)>& found) const {
    const Result refusal{.error = target.to_string() + " is not in tunnel_allow",
                         .is_refusal = true};
    const std::vector<TunnelRule>& rules = config_.of<Settings>().allow;
    if (std::ranges::none_of(rules, [&](const auto& rule) { return could_allow(rule, target); })) {
        failed(refusal);
        return;
    }
    resolve(setup_, target.host,
            [=, &rules](std::vector<IpAddress> addresses, const std::string& error) {
                addresses = allowed_addresses(rules, target, std::move(addresses));
                if (!error.empty()) {
                    failed({.error = "cannot resolve " + target.host + ": " + error});
                } else if (addresses.empty()) {
                    failed(refusal);
                } else {
                    found(std::move(addresses));
                }
            });
}

void Dialler::check(const HostPort& target, const Done& done) const {
    find(target, done, [done](const std::vector<IpAddress>&) { done({}); });
}

void Dialler::dial(const HostPort& target, const Done& done) const {
    const Time deadline = Clock::now() + config_.handshake_timeout;
    // A look-up that hangs must not keep the connection's slot from other tunnels. The timer exists
    // for as long as the look-up's answer is wanted.
    const auto patience = std::make_shared<std::optional<Timer>>(std::in_place, setup_);
    const Done failed = [patience, done](Result result) {
        if (*patience) {
            patience->reset();
            done(std::move(result));
        }
    };
    (*patience)->set(config_.handshake_timeout, [failed, host = target.host] {
        failed({.error = "cannot resolve " + host + " within handshake_timeout_ms"});
    });
    find(target, failed, [=, this](const std::vector<IpAddress>& allowed) {
        if (*patience) {
            patience->reset();
            race(target, allowed, deadline, done);
        }
    });
}

void Dialler::race(const HostPort& target, std::span<const IpAddress> allowed, Time deadline,
                   const Done& done) const {
    dial_any(setup_, allowed, target.port, deadline,
             [target, done](Socket socket, const std::string& error) {
                 if (socket.descriptor) {
                     nic::uring::keep_stream_honest(socket.descriptor.get());
                     done({std::make_shared<Descriptor>(std::move(socket.descriptor))});
                 } else {
                     done({.error = "cannot connect to " + target.to_string() + ": " + error});
                 }
             });
}

} // namespace trunkline::gateway::tunnel
