#pragma once

#include "dataplane/match/value.hh"

#include <memory>

namespace trunkline::dataplane::selector {

enum class Op : std::uint8_t {
    literal,  // `value`
    property, // `value` is the name, as for the header fields that follow.
    priority,
    delivery_mode,
    destination,
    reply_to,
    redelivered,
    delivery_count,
    group_sequence,
    expiration,

    plus, // Of `left`.
    minus,
    add, // Of `left` and `right`.
    subtract,
    multiply,
    divide,

    equal,
    not_equal,
    less,
    less_or_equal,
    greater,
    greater_or_equal,

    is_null, // Of `left`, an identifier.
    like,    // The same; `value` is the compiled pattern.
    in,      // The same; `right` is the place in Program::lists.

    negation,
    conjunction,
    disjunction,
};

using NodeId = std::uint16_t;

struct Node {
    Op op;
    NodeId left = 0;
    NodeId right = 0;
    Value value;

    bool is_identifier() const { return op >= Op::property && op <= Op::expiration; }
};

using StringList = std::vector<std::string_view>;

/// What the interpreter needs of a Program.
struct ProgramView {
    std::span<const Node> nodes;
    const StringList* lists;
};

/// A parsed selector.
struct Program {
    std::vector<Node> nodes;       // The root is last. None: every frame.
    std::vector<StringList> lists; // Each is sorted.
    std::unique_ptr<char[]> texts; // What all the views point into.

    ProgramView view() const { return {nodes, lists.data()}; }
};

} // namespace trunkline::dataplane::selector
