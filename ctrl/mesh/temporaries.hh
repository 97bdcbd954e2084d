#pragma once

#include "dataplane/commands.hh"

#include <map>

namespace trunkline::ctrl {

/// The temporary destinations of the whole mesh. One exists while any gateway has an interest in
/// it.
class Temporaries {
public:
    void count(const dataplane::Interest& interest, int more) {
        if (!wire::is_temporary(wire::kind_of(interest.topic))) {
            return;
        }
        const auto entry = interests_.try_emplace({interest.tenant, interest.topic}).first;
        entry->second += more;
        if (entry->second == std::max(more, 0)) {
            changes_.push_back({interest.tenant, interest.topic, more > 0});
        }
        if (entry->second == 0) {
            interests_.erase(entry);
        }
    }

    bool has_changes() const { return !changes_.empty(); }
    dataplane::command::NoteTemporaries take_changes() { return {std::exchange(changes_, {})}; }

private:
    std::map<std::pair<dataplane::TenantId, std::string>, int> interests_;
    std::vector<dataplane::command::NoteTemporaries::Change> changes_;
};

} // namespace trunkline::ctrl
