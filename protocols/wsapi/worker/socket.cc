#include "protocols/wsapi/worker/socket.hh"

#include "base/text/decimal.hh"

namespace trunkline::gateway::wsapi {

Step Socket::gather_request() {
    websocket::Piece* const piece = next_piece();
    if (piece == nullptr) {
        return Step::needs_input;
    }
    if (piece->opcode == websocket::Opcode::binary) {
        context().counters.frame_drops[dataplane::FrameDrop::refused].add(piece->is_last ? 1 : 0);
    } else {
        input().commit(move_bytes(piece->bytes, input().room()));
        if (!piece->bytes.empty()) {
            return evict(Eviction::over_limit,
                         Reason{"a request can have ", Decimal(request().size() / kib).view(),
                                " KiB at most"}
                             .view());
        }
        has_request_ = piece->is_last;
    }
    drop_piece();
    return Step::taken;
}

void Socket::drop_request() {
    input().consume(input().unparsed().size());
    has_request_ = false;
}

Step Socket::forward_request() {
    if (!tell_control(input().unparsed())) {
        return Step::must_wait;
    }
    drop_request();
    return Step::taken;
}

} // namespace trunkline::gateway::wsapi
