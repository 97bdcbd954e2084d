#pragma once

#include "base/byte_stream.hh"
#include "protocols/websocket/worker/frame.hh"

#include <memory>
#include <optional>

struct wslay_frame_context;

namespace trunkline::gateway::websocket {

/// Part of a message, or all of a control frame.
struct Piece {
    Opcode opcode; // The message's, never `continuation`.
    Bytes bytes;   // They last until the next piece is read.
    bool is_first = true;
    bool is_last = true;
    std::optional<std::uint64_t> message_bytes; // On the first, unless it is in fragments.
};

/// Reads a client's frames from a stream.
class Reader {
public:
    explicit Reader(ByteStream& stream);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;

    /// Nothing if the stream is dry, or after a fault.
    std::optional<Piece> next();
    std::string_view fault() const { return fault_; }

private:
    ByteStream& stream_;
    std::unique_ptr<wslay_frame_context, void (*)(wslay_frame_context*)> context_;
    bool is_dry_ = false;
    std::string_view fault_;

    std::optional<std::uint64_t> frame_bytes_left_; // Inside a frame.
    std::optional<Opcode> message_;                 // Inside a message.
    FixedString<control_bytes_max> control_;
};

} // namespace trunkline::gateway::websocket
