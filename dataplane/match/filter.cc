#include "dataplane/match/filter.hh"

#include "base/hash.hh"
#include "base/text/utf8.hh"
#include "dataplane/match/grammar.hh"
#include "dataplane/match/hyperscan.hh"
#include "dataplane/match/interpreter.hh"
#include "wire/client_protocol.hh"

namespace trunkline::dataplane::selector {
namespace {

std::unique_ptr<const BodyPattern> compile_body_pattern(std::string_view expression) {
    if (expression.size() > wire::body_pattern_bytes_max) {
        throw PatternError("expected at most " + std::to_string(wire::body_pattern_bytes_max) +
                           " bytes");
    }
    return expression.empty() ? nullptr : std::make_unique<BodyPattern>(std::string(expression));
}

} // namespace

std::string FilterError::describe() const {
    return (column == 0 ? "body pattern" : "selector, column " + std::to_string(column)) + ": " +
           message;
}

Filter::Compiled Filter::compile(std::string_view selector, std::string_view body_pattern) {
    try {
        return {std::make_shared<Filter>(selector, body_pattern)};
    } catch (const SyntaxError& error) {
        return {nullptr, {count_characters({selector.begin(), error.place}) + 1, error.message}};
    } catch (const PatternError& error) {
        return {nullptr, {0, error.what()}};
    }
}

Filter::Filter(std::string_view selector, std::string_view body_pattern)
    : program_(parse(selector)), body_(compile_body_pattern(body_pattern)),
      body_pattern_(body_pattern), digest_(digest_of(selector, body_pattern)) {}

std::uint64_t Filter::digest_of(std::string_view selector, std::string_view body_pattern) {
    return hash_of(body_pattern, hash_of(selector));
}

Filter::~Filter() = default;

bool Filter::selects(const wire::Frame& frame, unsigned deliveries) const noexcept {
    return selector::selects(program_.view(), frame, deliveries);
}

} // namespace trunkline::dataplane::selector
