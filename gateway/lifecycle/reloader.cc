#include "gateway/lifecycle/reloader.hh"

#include "base/event/log.hh"
#include "ctrl/control_core.hh"
#include "gateway/admin/report.hh"
#include "gateway/clients/clients.hh"
#include "gateway/startup.hh"
#include "gateway/state/state_dir.hh"
#include "gateway/store/store_thread.hh"

#include <boost/algorithm/string/join.hpp>

namespace trunkline::gateway {
namespace {

/// Empty if the gateway's own CAs and lists would let it in.
std::string own_fault_of(const SetupCopy& copy) {
    return copy.credentials.own_fault(copy.config);
}

void require_same_node(const tls::Identity& running, const SetupCopy& next) {
    const auto text = [](const tls::Identity& identity) {
        return identity.node() + " of the tenant " + identity.tenant;
    };
    if (next.credentials.identity != running) {
        throw std::runtime_error(next.config.tls_cert + " is for " +
                                 text(next.credentials.identity) + ", and this is " +
                                 text(running) + "; another name needs a restart");
    }
}

Json reload_json(const ReloadOutcome& reload) {
    return {{"result", reload.error.empty() ? "ok" : "failed"},
            {"at_ms", reload.at_ms},
            {"error", reload.error},
            {"changed", reload.changed},
            {"needs_restart", reload.needs_restart},
            {"warnings", reload.warnings}};
}

void log_outcome(const ReloadOutcome& outcome) {
    if (!outcome.error.empty()) {
        log::error("the reload failed, and nothing has changed: " + outcome.error);
        return;
    }
    for (const std::string& warning : outcome.warnings) {
        log::warn(warning);
    }
    if (!outcome.needs_restart.empty()) {
        log::warn("a restart is needed to change " +
                  boost::algorithm::join(outcome.needs_restart, ", "));
    }
    log::info(outcome.changed.empty()
                  ? "reloaded"
                  : "reloaded, and changed " + boost::algorithm::join(outcome.changed, ", "));
}

} // namespace

Reloader::Reloader(const Host& host, Parts parts)
    : host_(host), parts_(parts), expiries_(host.on_setup.credentials.expiries) {
    if (const std::string fault = own_fault_of(host.on_setup); !fault.empty()) {
        log::warn(fault);
    }
}

void Reloader::reload(const Answered& done) {
    if (done) {
        waiting_.push_back(done);
    }
    is_wanted_ = true;
    if (!is_running_) {
        begin();
    }
}

void Reloader::begin() {
    is_running_ = true;
    is_wanted_ = false;
    served_ = std::exchange(waiting_, {});
    host_.setup.post([this] {
        Attempt made;
        try {
            made = attempt();
        } catch (const std::exception& error) {
            made.outcome.error = error.what();
        }
        host_.control.post([this, result = std::move(made)]() mutable { finish(result); });
    });
}

Reloader::Attempt Reloader::attempt() {
    SetupCopy& running = parts_.on_setup;
    RereadConfig read =
        parts_.source != nullptr ? parts_.source->reread() : RereadConfig{{running.config}};
    SetupCopy next{read.config, load_credentials(read.config, host_.state_dir.lasting_path())};
    require_same_node(host_.identity, next);
    // A certificate that is bad already must not hold up a new list, or any other change.
    if (std::string fault = own_fault_of(next); !fault.empty()) {
        if (own_fault_of(running).empty()) {
            throw std::runtime_error(fault);
        }
        read.warnings.push_back(std::move(fault));
    }
    Attempt made{{.changed = changed_keys(running.config, next.config),
                  .needs_restart = std::move(read.needs_restart),
                  .warnings = std::move(read.warnings)},
                 std::move(read.config),
                 next.credentials.trust,
                 next.credentials.expiries};
    for (const auto& module : host_.modules) {
        module->prepare_reload(next.config);
    }
    running = std::move(next);
    return made;
}

void Reloader::finish(Attempt& made) {
    const bool is_ok = made.outcome.error.empty();
    if (is_ok) {
        const Config before = parts_.config;
        carry_live_keys(parts_.config, made.config);
        parts_.trust = std::move(made.trust);
        expiries_ = std::move(made.expiries);
        log::set_level(host_.config.log_level);
        host_.dataplane.set_limits(dataplane_settings(host_.config));
        host_.store_thread.reconfigure(host_.config);
        host_.clients.reconfigure();
        host_.core.reconfigure();
        for (const auto& module : host_.modules) {
            module->reload(before);
        }
    }
    ++(is_ok ? successes_ : failures_);
    last_ = std::move(made.outcome);
    last_->at_ms = wall_clock_ms();
    log_outcome(*last_);
    host_.dataplane.broadcast(
        dataplane::command::Barrier{},
        [askers = std::exchange(served_, {}), json = dump(reload_json(*last_))](auto) {
            for (const Answered& done : askers) {
                done({std::nullopt, json});
            }
        });
    is_running_ = false;
    if (is_wanted_) {
        begin();
    }
}

Reporter Reloader::report(const std::optional<std::string>& only_tenant) const {
    // An error may quote the file.
    const bool may_see = !only_tenant || *only_tenant == own_tenant(host_.config, host_.identity);
    return [last = may_see ? last_ : std::nullopt, ok = successes_, failed = failures_,
            expiries = expiries_](Report& report) {
        report.status["reload"] = last ? reload_json(*last) : Json();
        for (const auto& [result, count] : {std::pair{"ok", ok}, {"failed", failed}}) {
            report.metrics.add("reloads_total",
                               "Times that the settings and certificates were read again.",
                               {{"result", result}}, count);
        }
        for (const auto& [kind, time] : expiries) {
            report.metrics.add("certificate_expiry_timestamp_seconds",
                               "When the first certificate or revocation list of a kind runs out.",
                               {{"kind", std::string(kind)}}, time);
        }
    };
}

} // namespace trunkline::gateway
