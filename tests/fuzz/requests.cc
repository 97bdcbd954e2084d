// Input: a digit that chooses one of the messages or files that are in JSON, and then that.

#include "base/text/base64.hh"
#include "base/text/flat_json.hh"
#include "client/file/protocol.hh"
#include "gateway/state/saved_file.hh"
#include "protocols/wsapi/packing.hh"
#include "protocols/wsapi/request.hh"
#include "protocols/wsapi/worker/stream_terms.hh"
#include "services/tunnel/fields.hh"
#include "tests/fuzz/scratch_folder.hh"

namespace trunkline::fuzz {
namespace {

bool read_wsapi_request(std::string_view text) {
    const auto request = gateway::wsapi::Request::parse(text);
    require(request.timeout_ms > 0);
    require(gateway::wsapi::Request::parse(R"({"message_info":{},"message_payload":)" +
                                           request.reply({}) + "}")
                .payload == request.payload);
    require(!request.failure(9, request.error).empty());
    return request.error.empty();
}

bool read_wsapi_handshake(std::string_view text) {
    const auto terms = gateway::wsapi::StreamTerms::parse(text);
    // No quote in the id can end the selector's string.
    require(std::ranges::count(terms.selector, '\'') ==
            (terms.error.empty() ? 2 + 2 * std::ranges::count(terms.ident_id, '\'') : 0));
    require(terms.ident_key.size() <= 255 && terms.ident_id.size() <= 256);
    return terms.error.empty();
}

bool read_packed_value(std::string_view text) {
    constexpr std::size_t bytes_max = kib;
    require(from_base64(to_base64(text)) == text);
    require(from_base64(text).value_or("").size() <= text.size());
    const std::optional<std::string> value = gateway::wsapi::unpack(text, bytes_max);
    require(!value || (value->size() <= bytes_max &&
                       gateway::wsapi::unpack(gateway::wsapi::pack(*value), bytes_max) == value));
    return value.has_value();
}

/// What is accepted is saved, and must mean the same after a restart.
bool read_tunnel_definition(std::string_view text) {
    namespace tunnel = gateway::tunnel;
    tunnel::Definition definition;
    try {
        definition = tunnel::Definition::of(tunnel::parse_fields(text));
    } catch (const std::invalid_argument&) {
        return false;
    }
    const auto again = tunnel::Definition::of(tunnel::parse_fields(to_json(definition.fields())));
    require(again.spec == definition.spec && again.echoed == definition.echoed);
    return true;
}

template <auto decode>
bool read_file_message(std::string_view text) {
    std::optional<decltype(decode(text))> message;
    try {
        message = decode(text);
    } catch (const std::runtime_error&) {
        return false;
    }
    const std::string again = encode(*message);
    require(again.size() > 16 * kib || decode(again) == message);
    return true;
}

/// Its owners copy each entry and write it out again, and both recurse.
bool read_saved_file(std::string_view text) {
    static const ScratchFolder folder;
    folder.write("tunnels.json", text);
    try {
        require(is_shallow_json(dump(gateway::SavedFile(folder.path(), "tunnels", 1).load())));
        return true;
    } catch (const std::runtime_error& error) {
        require(std::string_view(error.what()).starts_with(folder.path().string()));
        return false;
    }
}

} // namespace

bool requests(std::string_view input) {
    constexpr std::array kinds{read_wsapi_request,
                               read_wsapi_handshake,
                               read_packed_value,
                               read_tunnel_definition,
                               read_file_message<client::file::decode_request>,
                               read_file_message<client::file::decode_status>,
                               read_saved_file};
    const auto read = kinds[take_digit(input, kinds.size())];
    return read(text_of(alone(input)));
}

} // namespace trunkline::fuzz
