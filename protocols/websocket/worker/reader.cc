#include "protocols/websocket/worker/reader.hh"

#include <wslay/wslay.h>

namespace trunkline::gateway::websocket {
namespace {

/// The rules that wslay's frame layer leaves to its caller.
std::string_view fault_in(const wslay_frame_iocb& frame, bool is_in_message) {
    const Opcode opcode{frame.opcode};
    if (frame.mask == 0) {
        return "a client's WebSocket frames must be masked";
    }
    if (frame.rsv != 0 || (opcode > Opcode::binary && opcode < Opcode::close) ||
        opcode > Opcode::pong) {
        return "a WebSocket frame has reserved bits or a reserved opcode";
    }
    if (!is_control(opcode) && (opcode == Opcode::continuation) != is_in_message) {
        return "WebSocket fragments are out of order";
    }
    return {};
}

} // namespace

Reader::Reader(ByteStream& stream) : stream_(stream), context_(nullptr, wslay_frame_context_free) {
    const auto receive = [](std::uint8_t* into, std::size_t size, int, void* self) -> ssize_t {
        Reader& reader = *static_cast<Reader*>(self);
        const std::size_t count = reader.stream_.read({reinterpret_cast<std::byte*>(into), size});
        reader.is_dry_ = count == 0;
        return reader.is_dry_ ? -1 : static_cast<ssize_t>(count);
    };
    const wslay_frame_callbacks callbacks{.recv_callback = receive};
    wslay_frame_context* made = nullptr;
    if (wslay_frame_context_init(&made, &callbacks, this) != 0) {
        throw std::bad_alloc();
    }
    context_.reset(made);
}

std::optional<Piece> Reader::next() {
    while (fault_.empty()) {
        wslay_frame_iocb frame{};
        const ssize_t count = wslay_frame_recv(context_.get(), &frame);
        if (count == WSLAY_ERR_WANT_READ && is_dry_) {
            break;
        }
        if (count == WSLAY_ERR_WANT_READ) {
            continue;
        }
        const bool begins_frame = !frame_bytes_left_;
        if (count < 0 || begins_frame) {
            fault_ =
                count < 0 ? "malformed WebSocket frame" : fault_in(frame, message_.has_value());
        }
        if (!fault_.empty()) {
            break;
        }
        const Opcode opcode{frame.opcode};
        const Bytes bytes(reinterpret_cast<const std::byte*>(frame.data), frame.data_length);
        const std::uint64_t left = frame_bytes_left_.value_or(frame.payload_length) - bytes.size();
        frame_bytes_left_ = left > 0 ? std::optional(left) : std::nullopt;

        if (!is_control(opcode)) {
            const Piece piece{message_.value_or(opcode), bytes, !message_,
                              left == 0 && frame.fin != 0,
                              frame.fin != 0 ? std::optional(frame.payload_length) : std::nullopt};
            message_ = piece.is_last ? std::nullopt : std::optional(piece.opcode);
            return piece;
        }
        control_ = {begins_frame ? "" : control_.view(), text_of(bytes)};
        if (left == 0) {
            return Piece{opcode, bytes_of(control_.view())};
        }
    }
    return std::nullopt;
}

} // namespace trunkline::gateway::websocket
