#pragma once

#include "dataplane/counters.hh"
#include "dataplane/runtime/memory.hh"
#include "wire/bundle.hh"

namespace trunkline::dataplane {

/// Cuts a lane's bytes into bundles, by saying where in the worker's pools each byte belongs.
///
/// A lane is always read. With no memory for a bundle it reads past it, and the flow recovers.
class BundleReader final : public nic::StreamSink {
public:
    BundleReader(Memory& memory, CounterSet<BundleDrop>& drops) : memory_(memory), drops_(drops) {}

    /// Empty while too many bundles wait for take(), and for ever once it is broken.
    MutableBytes room() override;
    void fill(std::size_t size) override;

    /// The oldest bundle that is complete, or one without a header. Heartbeats are left out.
    wire::Bundle take();
    /// How many bytes have come since the last call.
    std::size_t take_byte_count() { return std::exchange(byte_count_, 0); }
    /// Whether any of them were such that their sender waits for a sign of life.
    bool take_question() { return std::exchange(has_question_, false); }

    /// True if a prefix was malformed, so that nothing after it can be found.
    bool is_broken() const { return reading_ == Part::nothing; }

    /// Frees all that it holds, and takes no more.
    void stop();

private:
    enum class Part : std::uint8_t { prefix, header, payload, skipped, nothing };

    MutableBytes prefix_bytes() { return std::as_writable_bytes(std::span(&prefix_, 1)); }
    void begin_bundle();
    void end_part();

    Memory& memory_;
    CounterSet<BundleDrop>& drops_;
    Part reading_ = Part::prefix;
    wire::BundlePrefix prefix_{};
    MutableBytes unfilled_ = prefix_bytes();
    std::size_t skip_bytes_ = 0;
    std::size_t byte_count_ = 0;
    bool has_question_ = false;
    wire::Bundle arriving_;
    unsigned first_complete_ = 0;
    unsigned complete_count_ = 0;
    std::array<wire::Bundle, 32> complete_;
    std::array<std::byte, 2 * kib> discarded_;
};

} // namespace trunkline::dataplane
