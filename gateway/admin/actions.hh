#pragma once

#include "gateway/admin/status_collector.hh"

namespace trunkline::ctrl {

/// What the gateway itself answers when it is called.
class OwnActions {
public:
    OwnActions(const Host& host, MeshDriver& driver, Inspector& inspector);

    /// Each part of the gateway adds its own. A handler runs on the control core.
    void add(const std::string& action, Exchange::Serve handler) {
        handlers_.emplace(action, std::move(handler));
    }

    void serve(const proto::Call& call, const Answered& done);

private:
    void list(const proto::Call& call, const Answered& done);
    std::vector<Watchdog::Listed> list_for(const std::string& tenant) const;

    const Host& host_;
    MeshDriver& driver_;
    Inspector& inspector_;
    std::map<std::string, Exchange::Serve> handlers_;
};

} // namespace trunkline::ctrl
