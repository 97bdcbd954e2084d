#pragma once

#include "base/time.hh"
#include "wire/bundle.hh"
#include "wire/topic.hh"

namespace trunkline::dataplane {

/// How much telemetry goes for each part of bulk, when both are waiting.
inline constexpr unsigned telemetry_per_bulk = 4;

/// Whether a selector on global.event asks for the advertisements too. Workers call it.
using AdvertRule = bool (*)(std::string_view selector);

/// The part of the configuration that workers read. docs/configuration.md explains each.
struct Settings {
    wire::RunId run = 0;
    unsigned workers = 1;
    std::uint16_t shards = 4;
    bool busy_poll = false;
    std::size_t memory_bytes = 768 * mib;
    std::size_t prefetch_bundles = 4;
    std::size_t flow_window_bytes = 32 * mib;
    std::size_t subscriber_buffer_bytes = 32 * mib;
    std::size_t subscriber_stall_min_bytes = 1;
    std::size_t subscriber_buffer_frames = SIZE_MAX;
    std::size_t subscriptions_max = 16384;
    std::size_t tenant_memory_bytes = SIZE_MAX;
    Duration subscriber_stall = std::chrono::seconds(10);
    Duration session_wait = std::chrono::seconds(30);
    Duration link_timeout = std::chrono::seconds(3);
    AdvertRule asks_for_adverts = [](std::string_view) { return false; };

    unsigned owner_of(std::size_t shard_or_lane) const { return shard_or_lane % workers; }
    unsigned owner_of_queue(std::int32_t route) const {
        return owner_of(wire::shard_of(route, shards));
    }

    /// What a reload changes. It writes to no other member, since tasks are built with those.
    void take_limits(const Settings& from) {
        prefetch_bundles = from.prefetch_bundles;
        flow_window_bytes = from.flow_window_bytes;
        subscriber_buffer_bytes = from.subscriber_buffer_bytes;
        subscriber_stall_min_bytes = from.subscriber_stall_min_bytes;
        subscriber_buffer_frames = from.subscriber_buffer_frames;
        subscriptions_max = from.subscriptions_max;
        subscriber_stall = from.subscriber_stall;
        session_wait = from.session_wait;
    }
};

} // namespace trunkline::dataplane
