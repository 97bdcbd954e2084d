#pragma once

#include "gateway/admin/status_collector.hh"
#include "gateway/config/source.hh"

namespace trunkline::ctrl {

/// Reads the settings and certificates again, on SIGHUP or when it is asked. All that can fail or
/// take long is done on the setup thread first, so a reload changes everything or nothing.
class Reloader {
public:
    struct Parts {
        const ConfigSource* source; // Null if only the certificates can be read again.
        std::string lasting_dir;
        int hangups; // It reads SIGHUP.

        // What the host refers to.
        Config& config;
        tls::Trust& trust;
        SetupCopy& on_setup;

        /// On the setup thread, after all other checks. If it throws it has changed nothing.
        std::function<void(const Config& next)> prepare;
        /// On the control core, once the host has the new config.
        std::function<void(const Config& before)> apply;
    };

    Reloader(const Host& host, StatusCollector& inspector, Parts parts);

    /// On the control core. `done` may be null; it runs when the workers have the new limits.
    void reload(const Answered& done);

private:
    struct Attempt {
        Status::Reload outcome;
        Config config;
        tls::Trust trust;
        Credentials::Expiries expiries;
    };

    void await_hangup();
    void begin();
    Attempt attempt();
    void finish(Attempt& made);
    void describe(Status& status, const std::optional<std::string>& only_tenant) const;

    const Host& host_;
    Parts parts_;
    Watch hangups_{host_.control, parts_.hangups};

    // A request that comes during a reload waits for the next, since it may follow a newer edit.
    std::vector<Answered> served_;
    std::vector<Answered> waiting_;
    bool is_running_ = false;
    bool is_wanted_ = false;

    std::optional<Status::Reload> last_;
    std::uint64_t successes_ = 0;
    std::uint64_t failures_ = 0;
    Credentials::Expiries expiries_;
};

} // namespace trunkline::ctrl
