#pragma once

#include "gateway/config/source.hh"
#include "gateway/host.hh"

namespace trunkline::gateway {

struct ReloadOutcome {
    std::uint64_t at_ms; // Unix time.
    std::string error;   // If it is set, nothing below is, and nothing has changed.
    std::vector<std::string> changed;
    std::vector<std::string> needs_restart;
    std::vector<std::string> warnings;
};

/// Reads the settings and certificates again, on SIGHUP or when it is asked. All that can fail or
/// take long is done on the setup thread first, so a reload changes everything or nothing.
class Reloader {
public:
    struct Parts {
        const ConfigSource* source; // Null if only the certificates can be read again.
        // What the host refers to.
        Config& config;
        tls::Trust& trust;
        SetupCopy& on_setup;
    };

    Reloader(const Host& host, Parts parts);

    /// On the control core. `done` may be null; it runs when the workers have the new limits.
    void reload(const Answered& done);

    Reporter report(const std::optional<std::string>& only_tenant) const;

private:
    struct Attempt {
        ReloadOutcome outcome;
        Config config;
        tls::Trust trust;
        Credentials::Expiries expiries;
    };

    void begin();
    Attempt attempt();
    void finish(Attempt& made);

    const Host& host_;
    Parts parts_;

    // A request that comes during a reload waits for the next, since it may follow a newer edit.
    std::vector<Answered> served_;
    std::vector<Answered> waiting_;
    bool is_running_ = false;
    bool is_wanted_ = false;

    std::optional<ReloadOutcome> last_;
    std::uint64_t successes_ = 0;
    std::uint64_t failures_ = 0;
    Credentials::Expiries expiries_;
};

} // namespace trunkline::gateway
