#pragma once

#include "base/bytes.hh"

#include <boost/container/static_vector.hpp>

#include <optional>

namespace trunkline::gateway::stomp {

enum class Version : std::uint8_t { v1_0, v1_1, v1_2 };

inline constexpr std::size_t head_bytes_max = 32 * kib;
inline constexpr std::size_t headers_max = 256;

struct Header {
    std::string_view name;
    std::string_view value;
};

/// A frame's command and headers, unescaped. Of a repeated header only the first is here.
struct Head {
    std::string_view command;
    boost::container::static_vector<Header, headers_max> headers;

    std::optional<std::string_view> find(std::string_view name) const;
};

/// Cuts a stream into frames, however it arrives. It keeps none of the bytes.
class Parser {
public:
    struct Event {
        enum class Kind : std::uint8_t { needs_input, head, body, malformed, over_limit };

        Kind kind;
        std::size_t used; // Of the input. The rest must come again, with more behind it.
        Bytes body;       // A piece of it. Every frame has a last one.
        bool is_last = false;
        std::string_view fault;
    };

    void set_version(Version version) { version_ = version; }

    /// It unescapes headers where they lie.
    Event next(MutableBytes input);

    /// The last head's. Its texts are views of the input.
    const Head& head() const { return head_; }
    std::optional<std::size_t> content_length() const { return content_length_; }

    /// What content-length still promises. A caller that reads some of it itself counts it down.
    std::size_t& body_bytes_due() { return body_bytes_due_; }

private:
    Event next_head(MutableBytes input);
    Event next_body(Bytes input);
    Event finish_head(std::size_t used);
    std::string_view decode(std::string_view text, bool is_escaped) const;

    std::optional<Version> version_;
    Head head_;
    bool is_in_body_ = false;
    std::optional<std::size_t> content_length_;
    std::size_t body_bytes_due_ = 0;
};

} // namespace trunkline::gateway::stomp
