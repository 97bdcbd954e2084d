#pragma once

#include "edge/common/body.hh"

#include <array>
#include <optional>

namespace trunkline::edge {

/// The forms in which protocols want a text.
enum class Coding : std::uint8_t {
    bytes, // As it is, whatever it holds.
    utf8,
    modified_utf8, // Java's: NUL has two bytes, and a character past 16 bits is two surrogates.
    json,          // The inside of a string.
};

/// Gives a body in a coding, piece by piece and without a copy of the whole.
class Recoder {
public:
    Recoder() = default;
    Recoder(Body body, Coding coding) : body_(body), coding_(coding) {}
    Recoder(std::string_view text, Coding coding) : Recoder(Body::to_read(text), coding) {}

    /// It lasts until the next call. It is empty at the end. What is not UTF-8 becomes U+FFFD.
    Bytes next();

    struct Measure {
        std::size_t size = 0;
        bool is_utf8 = true;
    };
    Measure measure() const;

private:
    std::size_t unchanged_bytes() const;
    Bytes recode_character();

    Body body_;
    Coding coding_ = Coding::bytes;
    bool is_utf8_ = true;
    std::array<char, 6> character_{};
};

inline bool is_utf8(Body body) {
    return Recoder(body, Coding::utf8).measure().is_utf8;
}

/// Turns Java's modified UTF-8 into UTF-8 in place, and returns its new size. Other bytes stay.
std::size_t from_modified_utf8(Body text);

} // namespace trunkline::edge
