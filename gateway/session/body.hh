#pragma once

#include "base/memory/buffer.hh"

#include <algorithm>

namespace trunkline::gateway {

/// What is left of a frame's body, which may go on through a chain of buffers. It is its own
/// iterator, and a default one is the end. It keeps nothing alive.
class Body {
public:
    Body() = default;
    explicit Body(MutableBytes whole)
        : next_(whole.data()), in_part_(whole.size()), size_(in_part_) {}
    Body(Buffer& buffer, std::size_t offset, std::size_t size)
        : buffer_(&buffer), next_(buffer.data + offset),
          in_part_(std::min<std::size_t>(size, buffer.size - offset)), size_(size) {
        advance(0);
    }

    /// Nothing may be written through it.
    static Body to_read(std::string_view text) {
        return Body({reinterpret_cast<std::byte*>(const_cast<char*>(text.data())), text.size()});
    }

    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    /// The one that part() lies in, or null for memory of another kind.
    Buffer* buffer() const { return buffer_; }

    /// The bytes that come next and lie side by side. Empty only at the end.
    MutableBytes part() const { return {next_, in_part_}; }

    /// By part().size() at most.
    void advance(std::size_t count) {
        next_ += count;
        in_part_ -= count;
        size_ -= count;
        while (in_part_ == 0 && size_ > 0) {
            buffer_ = buffer_->next.get();
            next_ = buffer_->data;
            in_part_ = std::min<std::size_t>(size_, buffer_->size);
        }
    }

    bool contains(unsigned char byte) const {
        for (Body rest = *this; !rest.empty(); rest.advance(rest.in_part_)) {
            if (std::memchr(rest.next_, byte, rest.in_part_) != nullptr) {
                return true;
            }
        }
        return false;
    }

    char& operator*() const { return *reinterpret_cast<char*>(next_); }
    Body operator++(int) {
        const Body before = *this;
        advance(1);
        return before;
    }
    bool operator==(const Body& other) const { return size_ == other.size_; }

private:
    Buffer* buffer_ = nullptr;
    std::byte* next_ = nullptr;
    std::size_t in_part_ = 0;
    std::size_t size_ = 0;
};

} // namespace trunkline::gateway
