#pragma once

#include "dataplane/core/batch.hh"
#include "wire/topic.hh"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace trunkline::dataplane {

/// Shard `index` of `count`, as the subscriber's gateway numbers them. The default is all keys.
struct ShardFilter {
    std::uint16_t index = 0;
    std::uint16_t count = 1;

    bool takes_all() const { return count == 1; }
    bool takes(const wire::Frame& frame) const {
        return takes_all() || wire::shard_of(frame.key_hash(), count) == index;
    }
    auto operator<=>(const ShardFilter&) const = default;
};

/// What a subscription asks for.
struct Interest {
    std::string topic;
    ShardFilter shard;

    auto operator<=>(const Interest&) const = default;
};

/// All that a gateway or a worker wants. The control core builds it; workers only read it.
class InterestSet {
public:
    template <typename Interests>
    static std::shared_ptr<const InterestSet> of(Interests&& interests) {
        auto set = std::make_shared<InterestSet>();
        for (const Interest& interest : interests) {
            set->add(interest);
        }
        return set;
    }

    bool wants(const wire::Frame& frame) const;
    bool wants_any(const Batch& batch) const;

    /// The answer for the whole batch, where the topic alone gives it.
    std::optional<bool> wants_by_topic(const Batch& batch) const;

private:
    void add(const Interest& interest);

    std::map<std::string, std::vector<ShardFilter>, std::less<>> topics_;
};

} // namespace trunkline::dataplane
