#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace trunkline {

/// Text that a worker can build and pass on without allocating. What does not fit is cut.
template <std::size_t capacity>
class FixedString {
public:
    FixedString() = default;
    explicit FixedString(std::string_view text) { append(text); }
    FixedString(std::initializer_list<std::string_view> parts) {
        for (const std::string_view part : parts) {
            append(part);
        }
    }

    void append(std::string_view text) {
        size_ += static_cast<std::uint16_t>(text.copy(text_.data() + size_, capacity - size_));
    }

    std::string_view view() const { return {text_.data(), size_}; }
    bool empty() const { return size_ == 0; }
    bool operator==(const FixedString& other) const { return view() == other.view(); }

private:
    std::uint16_t size_ = 0;
    std::array<char, capacity> text_{};
};

} // namespace trunkline
