#pragma once

#include "dataplane/access.hh"
#include "dataplane/notices.hh"

namespace trunkline::gateway::native {

/// Checks a client's frames, and takes the tenant out of a `T.<tenant>.` name: inside the mesh the
/// tenant is on the flow.
class FrameValidator {
public:
    explicit FrameValidator(const dataplane::Access& access) : access_(access) {}

    struct Verdict {
        std::string_view fault;
        bool is_forbidden = false;
        bool is_new_topic = false;
    };
    /// The rest is about the last frame that had no fault.
    Verdict check(const wire::Frame& frame, std::size_t record_bytes);
    void forget_topic() { given_ = {}; }

    dataplane::TenantId tenant() const { return tenant_; }
    std::string_view name() const { return topic_.view(); }
    wire::Tier tier_of(const wire::Frame& frame) const {
        return frame.is_telemetry() && tier_ == wire::Tier::bulk ? wire::Tier::telemetry : tier_;
    }
    bool is_for_temporary() const { return is_for_temporary_; }
    std::size_t size_of(const wire::Frame& frame) const { return frame.size() - cut_bytes_; }
    std::int32_t route_hash_of(const wire::Frame& frame) const {
        return shard_.value_or(frame.route_hash());
    }

    /// Copies a frame, or a start of it that holds its head. Returns how many bytes it wrote.
    std::size_t copy(Bytes frame, std::byte* to) const {
        if (cut_bytes_ > 0 || tier_ == wire::Tier::queue) {
            return copy_renamed(frame, to);
        }
        return store(to, frame) - to;
    }

private:
    Verdict check_topic(std::string_view name);
    std::size_t copy_renamed(Bytes frame, std::byte* to) const;

    const dataplane::Access& access_;
    dataplane::TopicName given_;
    dataplane::TopicName topic_;
    dataplane::TenantId tenant_ = 0;
    std::size_t cut_bytes_ = 0;
    std::optional<std::int32_t> shard_; // From `T.<tenant>.global.event.k`, or a queue's.
    wire::Tier tier_ = wire::Tier::bulk;
    bool is_for_temporary_ = false;
};

} // namespace trunkline::gateway::native
