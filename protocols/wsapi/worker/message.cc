#include "protocols/wsapi/worker/message.hh"

#include "protocols/messaging/worker/jms.hh"

namespace trunkline::gateway::wsapi {
namespace {

constexpr std::string_view sequence_padding = "000000";

void add_json_string(Outbox& outbox, std::string_view text) {
    outbox.add("\"");
    outbox.add(Recoder(text, Coding::json));
    outbox.add("\"");
}

void add_member(Outbox& outbox, std::string_view name, std::string_view value) {
    outbox.add(",");
    add_json_string(outbox, name);
    outbox.add(":");
    add_json_string(outbox, value);
}

/// How Cresco's file streams tell their chunks apart.
void add_transfer_prefix(Outbox& outbox, const wire::Frame& frame) {
    std::optional<wire::PropertyValue> transfer;
    std::optional<wire::PropertyValue> sequence;
    for (wire::PropertyReader reader(frame.properties()); const auto property = reader.next();) {
        if (property->name == "transfer_id") {
            transfer = property->value;
        } else if (property->name == "seq_num") {
            sequence = property->value;
        }
    }
    if (transfer) {
        jms::with_text(*transfer, [&](std::string_view text) { outbox.add(text); });
    }
    if (sequence) {
        jms::with_text(*sequence, [&](std::string_view text) {
            outbox.add_all(sequence_padding.substr(std::min(text.size(), sequence_padding.size())),
                           text);
        });
    }
}

/// All but the text and the closing brace. Frames do not say who published them.
void add_envelope(Outbox& outbox, std::string_view kind, const Consumer& consumer,
                  std::string_view tenant, const wire::Frame& frame) {
    outbox.add_all(R"({"kind":")", kind, R"(","writer":null,"writer_roles":null)");
    add_member(outbox, "writer_tenant", tenant);
    outbox.add_all(R"(,"properties":{"cresco_seq":")", Decimal(consumer.sent).view(), "\"");
    if (!consumer.gaps.empty()) {
        add_member(outbox, "cresco_gap", Decimal(consumer.gaps.frames()).view());
    }
    for (const auto& [name, gap] : consumer.gaps.properties()) {
        add_member(outbox, name, std::get<std::string_view>(gap));
    }
    for (wire::PropertyReader reader(frame.properties()); const auto property = reader.next();) {
        if (property->name != "cresco_seq") {
            jms::with_text(property->value, [&](std::string_view text) {
                add_member(outbox, property->name, text);
            });
        }
    }
    outbox.add("}");
}

} // namespace

void write_status(Outbox& outbox, std::string_view code, std::string_view description,
                  std::string_view unconfirmed_gateways) {
    outbox.begin();
    outbox.add_all(R"({"status_code":")", code, "\"");
    add_member(outbox, "status_desc", description);
    if (!unconfirmed_gateways.empty()) {
        add_member(outbox, "unconfirmed", unconfirmed_gateways);
    }
    outbox.add("}");
    websocket::end_message(outbox, websocket::Opcode::text);
}

void write_bare(Outbox& outbox, const wire::Frame& frame, Body body, const TextScan& text) {
    outbox.begin();
    if (!frame.is_text()) {
        add_transfer_prefix(outbox, frame);
    }
    outbox.add_body(body);
    websocket::end_message(outbox,
                           text.is_utf8() ? websocket::Opcode::text : websocket::Opcode::binary);
}

void write_enveloped(Outbox& outbox, const Consumer& consumer, std::string_view tenant,
                     const wire::Frame& frame, Body body, const TextScan& text) {
    outbox.begin();
    if (text.is_utf8()) {
        add_envelope(outbox, "text", consumer, tenant, frame);
        outbox.add(R"(,"text":")");
        outbox.add_body(body, Coding::json, text.size_in(Coding::json));
        outbox.add("\"}");
        websocket::end_message(outbox, websocket::Opcode::text);
        return;
    }
    const MutableBytes size = outbox.extend(sizeof(std::uint32_t));
    add_envelope(outbox, "bytes", consumer, tenant, frame);
    outbox.add("}");
    store(size.data(), boost::endian::native_to_big(
                           static_cast<std::uint32_t>(outbox.message_bytes() - size.size())));
    outbox.add_body(body);
    websocket::end_message(outbox, websocket::Opcode::binary);
}

} // namespace trunkline::gateway::wsapi
