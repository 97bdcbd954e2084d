#include "services/tunnel/dialler.hh"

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
    find(target, done, [=, this](std::vector<IpAddress> addresses) {
        dial_first(target, std::move(addresses), deadline, done);
    });
}

// Each address has its share of the time, so that a silent one leaves some for the next.
void Dialler::dial_first(const HostPort& target, std::vector<IpAddress> addresses, Time deadline,
                         const Done& done) const {
    const HostPort first{addresses.front().to_string(), target.port};
    const Duration share = (deadline - Clock::now()) / std::ssize(addresses);
    addresses.erase(addresses.begin());
    trunkline::dial(setup_, first, share, [=, this](Socket socket, const std::string& error) {
        if (socket.descriptor) {
            nic::uring::keep_stream_honest(socket.descriptor.get());
            done({std::make_shared<Descriptor>(std::move(socket.descriptor))});
        } else if (addresses.empty()) {
            done({.error = "cannot connect to " + target.to_string() + ": " + error});
        } else {
            dial_first(target, addresses, deadline, done);
        }
    });
}

} // namespace trunkline::gateway::tunnel
