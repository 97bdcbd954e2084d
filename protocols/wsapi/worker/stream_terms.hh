#pragma once

#include <string>

namespace trunkline::gateway::wsapi {

/// What the JSON form of a stream's handshake asks for.
struct StreamTerms {
    std::string error; // If it is set, nothing else is.
    std::string selector;
    std::string ident_key;
    std::string ident_id;
    std::string io_type_key; // Both are empty if the client gave no type.
    std::string input_id;
    bool wants_envelope = false;

    static StreamTerms parse(std::string_view text);
};

} // namespace trunkline::gateway::wsapi
