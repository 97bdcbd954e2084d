#include "protocols/wsapi/worker/stream_terms.hh"

#include "base/text/flat_json.hh"
#include "dataplane/match/quoting.hh"

#include <algorithm>

namespace trunkline::gateway::wsapi {
namespace {

constexpr std::size_t ident_bytes_max = 255;

bool is_identifier(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80;
    });
}

} // namespace

StreamTerms StreamTerms::parse(std::string_view text) {
    const std::optional<Fields> fields = parse_fields(text);
    if (!fields) {
        return {"the handshake is neither a JSON object nor a selector"};
    }
    StreamTerms terms{.ident_key = value_in(*fields, "ident_key"),
                      .ident_id = value_in(*fields, "ident_id"),
                      .io_type_key = value_in(*fields, "io_type_key"),
                      .input_id = value_in(*fields, "input_id"),
                      .wants_envelope = value_in(*fields, "envelope") == "true"};
    if (!is_identifier(terms.ident_key) || terms.ident_id.empty()) {
        return {"the handshake needs ident_id, and an ident_key of letters, digits, _ and $"};
    }
    if (std::max({terms.ident_key.size(), terms.ident_id.size() - 1, terms.io_type_key.size(),
                  terms.input_id.size()}) > ident_bytes_max) {
        return {"ident_id can have 256 bytes at most, and the handshake's other values 255"};
    }
    if (terms.input_id.empty()) {
        terms.io_type_key.clear();
    }
    terms.selector = terms.ident_key + "=" + dataplane::selector::string_literal(terms.ident_id);
    return terms;
}

} // namespace trunkline::gateway::wsapi
