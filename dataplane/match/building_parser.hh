#pragma once

// Runs a PEGTL grammar whose rules tell a builder what they have matched. PEGTL is slow to compile,
// so only the files that hold a grammar include this.

#include <algorithm>
#include <tao/pegtl.hpp>

namespace trunkline::dataplane::grammar {

namespace peg = tao::pegtl;
using peg::at;
using peg::one;
using peg::opt;
using peg::seq;
using peg::sor;
using peg::star;

/// A string literal as a template's argument.
template <std::size_t size>
struct Words {
    constexpr Words(const char (&literal)[size]) { std::copy_n(literal, size, text); }
    char text[size]{};
};

template <Words word, std::size_t... i>
peg::istring<word.text[i]...> spell(std::index_sequence<i...>);

/// Matches the word in any case.
template <Words word>
using AnyCase = decltype(spell<word>(std::make_index_sequence<sizeof word.text - 1>()));

template <Words what>
struct Expected {
    static constexpr const char* expected = what.text;
};

/// Fails the whole parse unless the rule matches. The grammar's control reports `expected`.
template <typename Rule, Words what>
struct Need : sor<Rule, peg::raise<Expected<what>>> {};

template <typename Rule>
struct BuildAction : peg::nothing<Rule> {};

template <typename Rule>
    requires requires { &Rule::build; }
struct BuildAction<Rule> {
    template <typename Input, typename Builder>
    static void apply(const Input& matched, Builder& builder) {
        Rule::build(builder, matched.string_view());
    }
};

/// A rule with a build() passes what it matched to the builder. That cannot be undone, so whatever
/// follows such a rule must be optional or else raise, and the parser never backs over one.
template <typename Grammar, template <typename...> typename Control, typename Builder>
auto parse_and_build(std::string_view text, Builder builder) {
    peg::memory_input<peg::tracking_mode::lazy> input(text.data(), text.size(), "");
    peg::parse<Grammar, BuildAction, Control>(input, builder);
    return std::move(builder).finish();
}

} // namespace trunkline::dataplane::grammar
