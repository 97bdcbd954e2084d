#include "protocols/wsapi/worker/stream.hh"

#include "base/text/ascii.hh"
#include "protocols/wsapi/worker/message.hh"

namespace trunkline::gateway::wsapi {
namespace {

using websocket::Opcode;

constexpr std::string_view size_property = "dp_bytes";

} // namespace

Step Stream::take_input() {
    switch (state_) {
    case State::idle:
        return has_request() ? take_handshake() : gather_request();
    case State::activating:
        return Step::must_wait;
    default:
        return take_data();
    }
}

Step Stream::take_handshake() {
    log_in({});
    const std::string_view text = request();
    if (trim(text, " \t\r\n").starts_with('{')) {
        const Step step = forward_request();
        state_ = step == Step::taken ? State::activating : state_;
        return step;
    }
    if (!may_ask_control()) {
        return Step::must_wait;
    }
    ident_key_ = {};
    wants_envelope_ = false;
    subscribe(text);
    drop_request();
    return Step::taken;
}

void Stream::on_command(const std::any& command) {
    Socket::on_command(command);
    const auto* terms = std::any_cast<StreamTerms>(&command);
    if (terms == nullptr || !is_serving()) {
        return;
    }
    ident_key_ = {terms->ident_key};
    ident_id_ = {terms->ident_id};
    io_type_key_ = {terms->io_type_key};
    input_id_ = {terms->input_id};
    wants_envelope_ = terms->wants_envelope;
    if (terms->error.empty()) {
        subscribe(terms->selector);
    } else {
        refuse(terms->error);
    }
    wake();
}

void Stream::subscribe(std::string_view selector) {
    state_ = State::activating;
    if (const std::string_view error = consumers().add({.terms = {wire::global_topic, selector}});
        !error.empty()) {
        refuse(error);
    }
}

void Stream::refuse(std::string_view reason) {
    state_ = State::idle;
    write_status(outbox(), "9", Reason{"refused: ", reason}.view());
}

void Stream::on_confirmed(Consumer& /*consumer*/, std::string_view unconfirmed_gateways) {
    state_ = State::active;
    write_status(outbox(), "10", "Listener Active", unconfirmed_gateways);
}

void Stream::begin_frame(const websocket::Piece& first) {
    builder().begin(wire::global_topic, ident_key_.empty() ? "this stream only receives" : "");
    builder().fields().text = first.opcode == Opcode::text;
    builder().fields().priority = 0;
    builder().set_key(ident_id_.view());
    builder().add({ident_key_.view(), ident_id_.view()});
    if (!io_type_key_.empty()) {
        builder().add({io_type_key_.view(), input_id_.view()});
    }
    builder().expect(first.message_bytes, wire::encoded_size({size_property, std::int32_t{}}));
}

Step Stream::take_data() {
    websocket::Piece* const piece = next_piece();
    if (piece == nullptr) {
        return Step::needs_input;
    }
    if (std::exchange(piece->is_first, false)) {
        begin_frame(*piece);
    }
    if (!builder().write(piece->bytes)) {
        return Step::must_wait;
    }
    if (builder().is_oversize() || piece->message_bytes > wire::body_bytes_max) {
        return evict(Eviction::over_limit, "a message can have 64 MiB at most");
    }
    if (const Step step = piece->is_last ? finish_frame() : Step::taken;
        step != Step::taken || scan_) {
        return step;
    }
    drop_piece();
    return Step::taken;
}

// It is done when the scan is gone.
Step Stream::finish_frame() {
    const bool is_text = builder().fields().text;
    if (!scan_) {
        scan_ = is_text ? TextScan(builder().body()) : TextScan();
        if (!is_text) {
            builder().add({size_property, static_cast<std::int32_t>(builder().body().size())});
        }
    }
    if (!scan_->is_done()) {
        spend(scan_->advance());
        return Step::taken;
    }
    if (is_text && !scan_->is_utf8()) {
        context().counters.frame_drops[dataplane::FrameDrop::refused].add();
        return part_with(websocket::Status::invalid_text, "a text message must be UTF-8");
    }
    if (!builder().finish()) {
        return Step::must_wait;
    }
    scan_.reset();
    return Step::taken;
}

void Stream::on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                      const TextScan& text) {
    if (wants_envelope_) {
        write_enveloped(outbox(), consumer, admission().access.tenant.view(), frame, body, text);
    } else {
        write_bare(outbox(), frame, body, text);
    }
}

// A bare stream has no other place for it that would not pass for data.
void Stream::on_gap(const dataplane::Gap& gap) {
    outbox().begin();
    outbox().add(
        FixedString<websocket::control_bytes_max>{gap_property, ":", text_of_gap(gap).view()}
            .view());
    websocket::end_message(outbox(), Opcode::ping);
}

} // namespace trunkline::gateway::wsapi
