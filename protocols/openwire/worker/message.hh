#pragma once

// Between a JMS message's headers and properties, and a frame's fields.

#include "protocols/messaging/worker/frame_builder.hh"
#include "protocols/openwire/worker/parser.hh"

namespace trunkline::gateway::openwire {

/// On a frame whose body is a JMS message's own encoding: map, object, stream, empty or null_text.
inline constexpr std::string_view kind_property = "trunkline_jms_kind";

/// A composite one has several. Its text is changed in place, as by to_utf8().
NameList names_in(const Destination& destination);
Destination destination_for(wire::Destination named);
/// In place, so the text must be a view of mutable input that is not read again.
std::string_view to_utf8(std::string_view modified);

void begin_frame(FrameBuilder& builder, const MessageHead& head);

/// What the gateway sets on a message that it sends.
struct SendInfo {
    wire::Destination destination;
    Id producer;
    std::uint64_t sequence;
    std::span<const wire::Property> properties; // They replace the frame's own of those names.
    /// With it, the id keeps its publisher's numbers, and acknowledgements go by this.
    std::optional<std::int64_t> broker_sequence{};
};

/// A frame as a JMS message.
class Message {
public:
    /// What brokers keep for themselves at its end: two objects, a flag, a count, a path, a time, a
    /// user, two flags, a path, two times and a flag.
    static constexpr std::size_t brokers_fields_bytes = 2 + 1 + 4 + 1 + 8 + 1 + 2 + 1 + 16 + 1;

    Message(const wire::Frame& frame, Body body, const TextScan& text);

    Type type() const { return type_; }
    const Destination& reply_to() const { return head_.reply_to; }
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
    bool is_null_text_ = false;
};

} // namespace trunkline::gateway::openwire
