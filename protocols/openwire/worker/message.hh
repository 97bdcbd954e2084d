#pragma once

// Between a JMS message's headers and properties, and a frame's fields.

#include "protocols/messaging/worker/frame_builder.hh"
#include "protocols/openwire/worker/parser.hh"

namespace trunkline::gateway::openwire {

/// On a frame whose body is a JMS message's own encoding: map, object, stream or empty.
inline constexpr std::string_view kind_property = "trunkline_jms_kind";

/// Why frames cannot go to or come from there, or nothing.
std::string_view destination_error(const Destination& destination);

/// In place, so the text must be a view of mutable input that is not read again.
std::string_view to_utf8(std::string_view modified);

void begin_frame(FrameBuilder& builder, const MessageHead& head);

/// What the gateway sets on a message that it sends.
struct SendInfo {
    std::string_view topic;
    Id producer;
    std::uint64_t sequence;
    std::span<const wire::Property> properties; // They replace the frame's own of those names.
};

/// A frame as a JMS message.
class Message {
public:
    Message(const wire::Frame& frame, Body body, const TextScan& text);

    Type type() const { return type_; }
    /// All that follows the fields that every command has.
    void write(Writer& writer, const SendInfo& info) const;

private:
    bool take_header(const wire::Property& property);
    void write_content(Writer& writer) const;

    wire::Frame frame_;
    Body body_;
    Type type_;
    std::size_t text_bytes_;
    MessageHead head_;
};

} // namespace trunkline::gateway::openwire
