#pragma once

#include "protocols/openwire/worker/codec.hh"

namespace trunkline::gateway::openwire {

/// For a command that is no message, and for what a message has on either side of its content.
inline constexpr std::size_t part_bytes_max = 64 * kib;

struct Command {
    Type type = Type::none;
    std::int32_t id = 0;
    bool wants_response = false;
};

/// What a message says before its content.
struct MessageHead {
    Id consumer; // Of a dispatch.
    Type type = Type::none;
    Id producer;
    Destination destination;
    TransactionId transaction;
    MessageId id;
    std::optional<std::string_view> group;
    std::int32_t group_sequence = 0;
    std::optional<std::string_view> correlation_id;
    bool is_persistent = false;
    std::int64_t expires_at_ms = 0;
    std::int8_t priority = 0;
    Destination reply_to;
    std::int64_t timestamp = 0;
    std::optional<std::string_view> jms_type;

    std::size_t content_bytes = 0;
    std::size_t tail_bytes = 0;
    /// A text starts with its size, which is left out of the content, unless it is compressed.
    bool is_plain_text = false;
};

/// What a message says after its content.
struct MessageTail {
    Bytes properties;
    bool is_compressed = false;
    bool is_readable = false;
};

/// Cuts a stream into commands, however it arrives. It keeps none of the bytes.
class Parser {
public:
    struct Event {
        /// A message, or a dispatch of one, is a head, any number of contents, and a tail.
        enum class Kind : std::uint8_t {
            needs_input,
            command,
            head,
            content,
            tail,
            malformed,
            over_limit
        };

        Kind kind;
        std::size_t used; // Of the input. The rest must come again, with more behind it.
        Bytes bytes;      // A command's own fields, or a piece of content.
        std::string_view fault;
    };

    explicit Parser(std::size_t message_bytes_max) : message_bytes_max_(message_bytes_max) {}

    Event next(Bytes input);

    /// The latest of each. Their texts are views of the input.
    const Command& command() const { return command_; }
    const MessageHead& head() const { return head_; }
    const MessageTail& tail() const { return tail_; }

    /// A caller that reads some of the content itself counts this down.
    std::size_t& content_bytes_due() { return content_bytes_due_; }

private:
    Event next_command(Bytes input);
    Event next_head(Bytes start, std::size_t command_bytes);
    Event next_tail(Bytes input);

    std::size_t message_bytes_max_;
    Command command_;
    MessageHead head_;
    MessageTail tail_;
    bool is_in_message_ = false;
    std::size_t content_bytes_due_ = 0;
    std::size_t tail_bytes_due_ = 0;
};

} // namespace trunkline::gateway::openwire
