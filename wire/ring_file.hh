#pragma once

#include "base/memory/mapping.hh"
#include "base/os/descriptor.hh"
#include "wire/shared_ring.hh"
#include <array>

namespace trunkline::wire {

/// What the two ends tell each other apart from the rings, so that it waits behind no record.
struct RingSignals {
    alignas(2 * cache_line_bytes) std::atomic<std::uint32_t> events_taken; // By the program.
    /// Set once `reason` says why the gateway has closed a client that did not read.
    alignas(2 * cache_line_bytes) std::atomic<std::uint32_t> reason_bytes;
    std::array<char, 252> reason;
};

/// The memory that a local client shares with its gateway: the cursors of two rings, and then the
/// rings. Everything here that can fail throws std::system_error.
class RingFile {
public:
    enum class Way : std::uint8_t { to_gateway, to_client };

    /// A page on every processor.
    static constexpr std::size_t ring_bytes_min = 64 * kib;

    /// Sealed at its size, so that no client can make the gateway fault by shortening it.
    /// `ring_bytes` is rounded up to a power of two.
    static RingFile create(std::size_t ring_bytes);

    /// One that came from a gateway.
    RingFile(Descriptor file, std::size_t ring_bytes);

    int fd() const { return file_.get(); }
    std::size_t ring_bytes() const { return ring_bytes_; }
    RingCursors& cursors(Way way) const {
        return reinterpret_cast<RingCursors*>(cursors_.data())[static_cast<int>(way)];
    }

    RingSignals& signals() const {
        return *reinterpret_cast<RingSignals*>(cursors_.data() + 2 * sizeof(RingCursors));
    }
    /// Frees the pages of a ring that is empty. Only its writer may.
    void discard(const Mapping& ring) const;
    /// The ring twice in a row, so that bytes which wrap around lie in one piece.
    Mapping map(Way way) const;

    /// The mappings go on without the descriptor.
    void close() { file_ = {}; }

private:
    Descriptor file_;
    std::size_t ring_bytes_;
    Mapping cursors_;
};

} // namespace trunkline::wire
