#pragma once

// Texts in the codings that protocols want. A body can have 64 MiB, so each of these works a part
// at a time, and none copies the whole.

#include "gateway/session/body.hh"

#include <array>

namespace trunkline::gateway {

enum class Coding : std::uint8_t {
    bytes,         // As it is, whatever it holds.
    modified_utf8, // Java's: NUL has two bytes, and a character past 16 bits is two surrogates.
    json,          // The inside of a string.
};

/// Finds whether a body is UTF-8, and its size in each coding.
class TextScan {
public:
    /// Of a body that is not to be taken for a text.
    TextScan() = default;
    explicit TextScan(Body body) : rest_(body), size_(body.size()), is_utf8_(true) {}

    /// For a short one.
    static TextScan of_whole(Body body);

    /// Goes through one buffer, and returns how many bytes that was.
    std::size_t advance();
    bool is_done() const { return rest_.empty(); }

    bool is_utf8() const { return is_utf8_ && !has_half_pairs_; }
    /// Java's texts can hold half of a surrogate pair.
    bool is_java_text() const { return is_utf8_; }
    std::size_t size_in(Coding coding) const;

private:
    bool count_ascii(std::span<const char> block);
    template <typename Iterator>
    void count_character(Iterator& next, Iterator end);

    Body rest_;
    std::size_t size_ = 0;
    bool is_utf8_ = false;
    bool has_half_pairs_ = false;
    std::size_t nuls_ = 0;
    std::size_t json_escapes_ = 0;
    std::size_t surrogate_pairs_ = 0;
};

class Recoder {
public:
    Recoder(Body body, Coding coding) : body_(body), coding_(coding) {}
    Recoder(std::string_view text, Coding coding) : Recoder(Body::to_read(text), coding) {}

    /// It lasts until the next call. It is empty at the end. What is not UTF-8 becomes U+FFFD.
    Bytes next();

private:
    std::size_t unchanged_bytes() const;
    Bytes recode_character();

    Body body_;
    Coding coding_;
    std::array<char, 6> character_{};
};

/// Turns Java's modified UTF-8 into UTF-8 in place. Other bytes stay as they are.
class Normaliser {
public:
    Normaliser() = default;
    explicit Normaliser(Body text) : unread_(text), unwritten_(text), size_(text.size()) {}

    /// Goes through one buffer, and returns how many bytes that was.
    std::size_t advance();
    bool is_done() const { return unread_.empty(); }
    std::size_t written_bytes() const { return size_ - unwritten_.size(); }

private:
    Body unread_;
    Body unwritten_;
    std::size_t size_ = 0;
};

} // namespace trunkline::gateway
