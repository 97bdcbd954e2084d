#pragma once

#include "base/time.hh"
#include "wire/bundle.hh"

namespace trunkline::dataplane {

/// How large a flow's bundles should be: what it delivers in 20 ms. Nothing overtakes a bundle that
/// is being sent, and on a 2 Mbit/s link a full one would take a second.
class BundleSizer {
public:
    /// `is_busy` says that the flow still holds bundles. An idle spell tells nothing of the path.
    void on_delivered(std::size_t bytes, bool is_busy, Time now) {
        if (!is_busy || since_ == never) {
            delivered_ = 0;
            since_ = is_busy ? now : never;
        } else if (delivered_ += bytes; now - since_ >= period) {
            const std::size_t fitting = delivered_ / ((now - since_) / bundle_time) / divisor_;
            bytes_ = std::clamp(fitting, bytes_min, wire::payload_bytes_max);
            delivered_ = 0;
            since_ = now;
        }
    }

    /// A hedge shows nothing until its first bundle has crossed each of its links whole.
    void keep_short(bool is_hedged) { divisor_ = is_hedged ? 4 : 1; }

    std::size_t bytes() const { return bytes_; }

private:
    static constexpr Duration bundle_time = std::chrono::milliseconds(20);
    static constexpr Duration period = 5 * bundle_time;
    static constexpr std::size_t bytes_min = 16 * kib;

    std::size_t bytes_ = wire::payload_bytes_max;
    std::size_t delivered_ = 0;
    std::size_t divisor_ = 1;
    Time since_ = never;
};

} // namespace trunkline::dataplane
