#pragma once

#include "base/time.hh"

#include <string>
#include <utility>
#include <vector>

namespace trunkline::gateway {

/// cresco_service_key, and for an overlap after it has changed, the one before.
class ServiceKeys {
public:
    ServiceKeys(std::string key, Duration overlap) : key_(std::move(key)), overlap_(overlap) {}

    /// After a reload. If either has changed, the overlap starts anew, and it returns true.
    bool change(const std::string& key, Duration overlap, Time now) {
        if (key == key_ && overlap == overlap_) {
            return false;
        }
        if (key != key_) {
            old_key_ = std::exchange(key_, key);
        } else if (now >= overlap_end_) {
            old_key_.clear();
        }
        overlap_ = overlap;
        overlap_end_ = now + overlap;
        return true;
    }

    /// Those that let a client in.
    std::vector<std::string> valid_at(Time now) const {
        std::vector<std::string> keys{key_, now < overlap_end_ ? old_key_ : ""};
        std::erase(keys, "");
        return keys;
    }

private:
    std::string key_;
    std::string old_key_;
    Duration overlap_;
    Time overlap_end_{};
};

} // namespace trunkline::gateway
