#pragma once

#include "base/memory/mapping.hh"

namespace trunkline {

/// A connection's buffer, which is used from its start. It knows how much of it has been touched,
/// so that the memory can be counted, and given back when the connection falls idle.
class Scratch {
public:
    explicit Scratch(std::size_t capacity) : memory_(capacity) {}

    std::byte* data() const { return memory_.data(); }
    std::size_t size() const { return memory_.size(); }

    void touch(std::size_t end) { touched_ = std::max(touched_, end); }
    /// Beyond the first page, which it always keeps.
    std::size_t grown_bytes() const { return touched_ - kept_bytes; }
    /// Its contents are lost.
    void shrink() {
        if (grown_bytes() > 0) {
            memory_.discard(kept_bytes, size() - kept_bytes);
            touched_ = kept_bytes;
        }
    }

private:
    static constexpr std::size_t kept_bytes = 4 * kib;

    Mapping memory_;
    std::size_t touched_ = kept_bytes;
};

} // namespace trunkline
