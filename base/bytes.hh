#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace trunkline {

static_assert(std::endian::native == std::endian::little, "wire structs are copied as they are");

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr std::size_t cache_line_bytes = 64;

inline Bytes bytes_of(std::string_view text) {
    return std::as_bytes(std::span(text));
}

inline std::string_view text_of(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A type without padding, so that copying it to the wire leaks no memory.
template <typename T>
concept WireStruct = std::has_unique_object_representations_v<T>;

template <WireStruct T>
Bytes object_bytes(const T& value) {
    return std::as_bytes(std::span(&value, 1));
}

/// Reads from memory of any alignment.
template <WireStruct T>
T load(const std::byte* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

/// Writes to memory of any alignment, and returns the end of what it wrote.
inline std::byte* store(std::byte* to, Bytes bytes) {
    if (!bytes.empty()) {
        std::memcpy(to, bytes.data(), bytes.size());
    }
    return to + bytes.size();
}

template <WireStruct T>
    requires(!std::is_convertible_v<T, Bytes>)
std::byte* store(std::byte* to, const T& value) {
    return store(to, object_bytes(value));
}

/// Copies as much as fits, takes that off the front of `from`, and returns how much it was.
inline std::size_t move_bytes(Bytes& from, MutableBytes to) {
    const std::size_t count = from.size() < to.size() ? from.size() : to.size();
    store(to.data(), from.first(count));
    from = from.subspan(count);
    return count;
}

/// Walks untrusted input. Reading past the end yields zeros and clears ok(), so a parser checks
/// once, when it is done.
class ByteReader {
public:
    explicit ByteReader(Bytes input) : rest_(input) {}

    Bytes take(std::size_t count) {
        if (count > rest_.size()) {
            ok_ = false;
            rest_ = {};
            return {};
        }
        const Bytes taken = rest_.first(count);
        rest_ = rest_.subspan(count);
        return taken;
    }

    template <WireStruct T>
    T read() {
        const Bytes taken = take(sizeof(T));
        return taken.empty() ? T{} : load<T>(taken.data());
    }

    std::string_view text(std::size_t count) { return text_of(take(count)); }
    Bytes rest() const { return rest_; }
    bool ok() const { return ok_; }

private:
    Bytes rest_;
    bool ok_ = true;
};

} // namespace trunkline
