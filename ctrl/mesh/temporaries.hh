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
        Makers& makers = entry->second;
        const int count = makers[interest.maker] += more;
        if (count == 0) {
            makers.erase(interest.maker);
        }
        if (count == std::max(more, 0)) {
            changes_.push_back(
                {interest.tenant, interest.topic, !makers.empty(),
                 makers.size() == 1 ? std::optional(makers.begin()->first) : std::nullopt});
        }
        if (makers.empty()) {
            interests_.erase(entry);
        }
    }

    bool has_changes() const { return !changes_.empty(); }
    dataplane::command::NoteTemporaries take_changes() { return {std::exchange(changes_, {})}; }

private:
    using Makers = std::map<std::uint64_t, int>; // With how many interests each has.

    std::map<std::pair<dataplane::TenantId, std::string>, Makers> interests_;
    std::vector<dataplane::command::NoteTemporaries::Change> changes_;
};

} // namespace trunkline::ctrl
