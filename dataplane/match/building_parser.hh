#pragma once

// Runs a PEGTL grammar whose rules tell a builder what they have matched. PEGTL is slow to compile,
// so only the files that hold a grammar include this.

#include <tao/pegtl.hpp>

namespace trunkline::dataplane::selector {

template <typename Rule>
struct BuildAction : tao::pegtl::nothing<Rule> {};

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
    tao::pegtl::memory_input<tao::pegtl::tracking_mode::lazy> input(text.data(), text.size(), "");
    tao::pegtl::parse<Grammar, BuildAction, Control>(input, builder);
    return std::move(builder).finish();
}

} // namespace trunkline::dataplane::selector
