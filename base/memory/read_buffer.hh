#pragma once

#include "base/memory/scratch.hh"

#include <utility>

namespace trunkline {

/// Bytes that have been read and not yet parsed. Views of them last until the next room().
class ReadBuffer {
public:
    explicit ReadBuffer(std::size_t capacity) : memory_(capacity) {}

    MutableBytes unparsed() const { return {memory_.data() + begin_, end_ - begin_}; }
    void consume(std::size_t count) { begin_ += count; }

    MutableBytes room() {
        if (begin_ > 0) {
            std::memmove(memory_.data(), memory_.data() + begin_, end_ - begin_);
            end_ -= std::exchange(begin_, 0);
        }
        return {memory_.data() + end_, memory_.size() - end_};
    }
    void commit(std::size_t count) { memory_.touch(end_ += count); }

    std::size_t grown_bytes() const { return memory_.grown_bytes(); }
    /// If nothing is unparsed. It ends views as room() does.
    void shrink() {
        if (begin_ == end_) {
            begin_ = end_ = 0;
            memory_.shrink();
        }
    }

private:
    Scratch memory_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

} // namespace trunkline
