#pragma once

#include "dataplane/commands.hh"

#include <list>
#include <map>

namespace trunkline::dataplane {

/// The topics of the latest frames that were published here and that nobody wanted, for `status`.
/// Each tenant has a list of its own, so one that floods pushes out only its own topics.
class UnwantedLog {
public:
    explicit UnwantedLog(std::pmr::memory_resource* memory) : by_tenant_(memory) {}

    void note(TenantId tenant, const Batch& batch, Time now);
    void list(command::ListUnwanted& list) const;

private:
    using Topics = std::pmr::list<UnwantedTopic>; // The latest first.

    Topics& topics_of(TenantId tenant);

    std::pmr::map<TenantId, Topics> by_tenant_;
};

} // namespace trunkline::dataplane
