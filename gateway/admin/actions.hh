#pragma once

#include "ctrl/control_core.hh"
#include "gateway/host.hh"

namespace trunkline::gateway {

/// What the gateway itself answers when it is called.
class Actions {
public:
    /// It runs on the control core. The call does not outlive it, and `done` may be called later.
    using Handler = std::function<void(const proto::Call& call, const Answered& done)>;

    explicit Actions(const Host& host);

    void add(const std::string& action, Handler handler) {
        handlers_.emplace(action, std::move(handler));
    }
    /// One that needs no access rule, since it shows only what the caller may see.
    void add_open(const std::string& action, Handler handler) {
        add(action, std::move(handler));
        open_.insert(action);
    }
    bool has(const std::string& action) const { return handlers_.contains(action); }
    bool is_open(const std::string& action) const { return open_.contains(action); }

    void serve(const proto::Call& call, const Answered& done);

private:
    void list(const proto::Call& call, const Answered& done);
    std::vector<ctrl::Watchdog::Listed> list_for(const std::string& tenant) const;

    const Host& host_;
    std::map<std::string, Handler> handlers_;
    std::set<std::string> open_;
};

} // namespace trunkline::gateway
