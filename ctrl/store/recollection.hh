#pragma once

#include "dataplane/commands.hh"
#include "store/store.hh"

namespace trunkline::ctrl {

/// What the store has from earlier runs, for the mesh to start from.
struct Recollection {
    struct Durable {
        std::string name;
        std::string terms;
    };

    static Recollection of(storage::Store& store);

    std::vector<Durable> durables;
    std::map<std::string, std::string> gateways;
    std::vector<dataplane::Command> resumptions; // For every worker.
    storage::Summary summary;
};

} // namespace trunkline::ctrl
