#pragma once

#include "ctrl/inspector.hh"

namespace trunkline::ctrl {

/// What the gateway itself answers when it is called.
class OwnActions {
public:
    OwnActions(const Host& host, MeshDriver& driver, Inspector& inspector)
        : host_(host), driver_(driver), inspector_(inspector) {}

    void serve(const proto::Call& call, const Answered& done);

private:
    std::vector<Watchdog::Listed> list_for(const std::string& tenant) const;

    const Host& host_;
    MeshDriver& driver_;
    Inspector& inspector_;
};

} // namespace trunkline::ctrl
