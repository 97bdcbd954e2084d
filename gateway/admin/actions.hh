#pragma once

#include "gateway/admin/status_collector.hh"

namespace trunkline::ctrl {

/// What the gateway itself answers when it is called.
class OwnActions {
public:
    OwnActions(const Host& host, ControlCore& driver, StatusCollector& inspector);

    /// Each part of the gateway adds its own. A handler runs on the control core.
    void add(const std::string& action, CallDispatcher::Serve handler) {
        handlers_.emplace(action, std::move(handler));
    }

    void serve(const proto::Call& call, const Answered& done);

private:
    void list(const proto::Call& call, const Answered& done);
    std::vector<Watchdog::Listed> list_for(const std::string& tenant) const;

    const Host& host_;
    ControlCore& driver_;
    StatusCollector& inspector_;
    std::map<std::string, CallDispatcher::Serve> handlers_;
};

} // namespace trunkline::ctrl
