#include "protocols/stomp/worker/parser.hh"

#include "base/text/ascii.hh"
#include "base/text/decimal.hh"
#include "gateway/session/reasons.hh"
#include "wire/frame.hh"

#include <algorithm>

namespace trunkline::gateway::stomp {
namespace {

using Kind = Parser::Event::Kind;

constexpr std::size_t command_bytes_max = 32;

std::string_view without_return(std::string_view line) {
    return line.ends_with('\r') ? line.substr(0, line.size() - 1) : line;
}

Parser::Event fail(Kind kind, std::string_view fault) {
    return {.kind = kind, .fault = fault};
}

} // namespace

std::optional<std::string_view> Head::find(std::string_view name) const {
    const auto found = std::ranges::find(headers, name, &Header::name);
    return found != headers.end() ? std::optional(found->value) : std::nullopt;
}

Parser::Event Parser::next(MutableBytes input) {
    return is_in_body_ ? next_body(input) : next_head(input);
}

Parser::Event Parser::next_head(MutableBytes input) {
    const std::string_view all = text_of(input);
    const std::size_t heart_beats = std::min(all.find_first_not_of("\r\n"), all.size());
    const std::string_view text = all.substr(heart_beats, head_bytes_max);
    if (std::min(text.find('\n'), text.size()) > command_bytes_max) {
        return fail(Kind::malformed, "that is not a STOMP command");
    }
    head_.headers.clear();
    bool has_returns = false;
    for (std::size_t at = 0, end = 0; (end = text.find('\n', at)) != text.npos; at = end + 1) {
        const std::string_view line = text.substr(at, end - at);
        const std::size_t colon = line.find(':');
        if (at == 0) {
            head_.command = trim(without_return(line));
            has_returns = line.ends_with('\r');
        } else if (without_return(line).empty()) {
            return finish_head(heart_beats + end + 1);
        } else if (colon == line.npos || colon == 0) {
            return fail(Kind::malformed, "a header must have a name, a colon and a value");
        } else if (head_.headers.size() == headers_max) {
            return fail(Kind::over_limit, "a frame can have 256 headers at most");
        } else {
            // Only in 1.1 is a carriage return at the end of a line part of the value, and not from
            // a client that ends every line so.
            const std::string_view value = line.substr(colon + 1);
            head_.headers.push_back(
                {line.substr(0, colon),
                 version_ == Version::v1_1 && !has_returns ? value : without_return(value)});
        }
    }
    return text.size() == head_bytes_max
               ? fail(Kind::over_limit, "a frame's command and headers can have 32 KiB at most")
               : Event{Kind::needs_input, heart_beats};
}

// As in ActiveMQ, a backslash that starts no escape stands for itself.
std::string_view Parser::decode(std::string_view text, bool is_escaped) const {
    if (!is_escaped || text.find('\\') == text.npos) {
        return text;
    }
    const std::string_view escapes = version_ == Version::v1_1 ? "\\nc" : "\\ncr";
    char* const start = const_cast<char*>(text.data()); // It is the caller's mutable input.
    char* end = start;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool may_escape = text[at] == '\\' && at + 1 < text.size();
        const std::size_t escape = may_escape ? escapes.find(text[at + 1]) : escapes.npos;
        *end++ = escape != escapes.npos ? "\\\n:\r"[escape] : text[at];
        at += escape != escapes.npos ? 1 : 0;
    }
    return {start, end};
}

Parser::Event Parser::finish_head(std::size_t used) {
    const bool is_escaped = version_ ? version_ != Version::v1_0 : head_.command == "STOMP";
    auto kept = head_.headers.begin();
    for (const Header& written : head_.headers) {
        const Header header{decode(written.name, is_escaped),
                            is_escaped ? decode(written.value, true) : trim(written.value)};
        if (std::ranges::find(head_.headers.begin(), kept, header.name, &Header::name) == kept) {
            *kept++ = header;
        }
    }
    head_.headers.erase(kept, head_.headers.end());

    content_length_.reset();
    if (const auto length = head_.find("content-length")) {
        content_length_ = parse_decimal<std::size_t>(trim(*length));
        if (!content_length_) {
            return fail(Kind::malformed, "content-length must be a count of bytes");
        }
        if (*content_length_ > wire::body_bytes_max) {
            return fail(Kind::over_limit, body_too_large_reason);
        }
    }
    body_bytes_due_ = content_length_.value_or(0);
    is_in_body_ = true;
    return {Kind::head, used};
}

Parser::Event Parser::next_body(Bytes input) {
    if (input.empty()) {
        return {Kind::needs_input, 0};
    }
    const std::size_t size =
        std::min(content_length_ ? body_bytes_due_ : text_of(input).find('\0'), input.size());
    const bool is_last = size < input.size() && input[size] == std::byte{0};
    if (size == 0 && !is_last) {
        return fail(Kind::malformed, "the body does not end with a NUL where content-length says");
    }
    body_bytes_due_ -= content_length_ ? size : 0;
    is_in_body_ = !is_last;
    return {Kind::body, size + (is_last ? 1 : 0), input.first(size), is_last};
}

} // namespace trunkline::gateway::stomp
