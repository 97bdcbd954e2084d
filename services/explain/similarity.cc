#include "services/explain/similarity.hh"

#include "base/text/ascii.hh"
#include "wire/wildcard.hh"

#include <utility>

namespace trunkline::gateway::explain {
namespace {

constexpr unsigned edits_max = 2;

/// Whether so many insertions, deletions, replacements and swaps make them equal, in any case.
bool is_within(std::string_view a, std::string_view b, unsigned edits) {
    const auto same = std::ranges::mismatch(a, b, {}, to_lower, to_lower).in1 - a.begin();
    a.remove_prefix(same);
    b.remove_prefix(same);
    if (a.empty() || b.empty()) {
        return a.size() + b.size() <= edits;
    }
    if (edits == 0 || std::abs(std::ssize(a) - std::ssize(b)) > edits) {
        return false;
    }
    const bool is_swap = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
    return is_within(a.substr(1), b.substr(1), edits - 1) || is_within(a.substr(1), b, edits - 1) ||
           is_within(a, b.substr(1), edits - 1) ||
           (is_swap && is_within(a.substr(2), b.substr(2), edits - 1));
}

/// The name that it would match, with the topic's own segments in place of its wildcards.
std::string filled_from(std::string_view alternative, std::string_view topic) {
    std::string name;
    const char* dot = "";
    wire::Parts given(topic, '.');
    for (wire::Parts wanted(alternative, '.'); wanted.has_more();) {
        const std::string_view segment = wanted.next();
        if (segment == ">") {
            while (given.has_more()) {
                name.append(std::exchange(dot, ".")).append(given.next());
            }
            break;
        }
        const std::string_view facing = given.has_more() ? given.next() : segment;
        name.append(std::exchange(dot, ".")).append(segment == "*" ? facing : segment);
    }
    return name;
}

/// As if it had been written for MQTT, or with STOMP's prefix.
std::string with_dots(std::string_view name, bool has_wildcards) {
    const auto prefixed = wire::Destination::parse(name, wire::path_spelling);
    std::string dotted(prefixed ? prefixed->bare_name : name);
    std::ranges::replace(dotted, '/', '.');
    if (has_wildcards) {
        std::ranges::replace(dotted, '#', '>');
        std::ranges::replace(dotted, '+', '*');
    }
    return dotted;
}

std::optional<Similarity> similarity_of_one(std::string_view alternative, std::string_view topic) {
    const std::string name = filled_from(alternative, topic);
    if (name == topic) {
        return std::nullopt; // It is one of the topics that no wildcard takes.
    }
    if (const std::string dotted = with_dots(topic, false);
        filled_from(with_dots(alternative, true), dotted) == dotted) {
        return Similarity{0, alternative.find_first_of("#+") != alternative.npos
                                 ? "'#' and '+' are no wildcards: use '>' and '*', between dots"
                                 : "'/' is an ordinary character: dots divide a name"};
    }
    // Any two short names are a few edits apart.
    const std::size_t letters =
        std::min<std::size_t>(topic.size(), std::ranges::count_if(alternative, [](char c) {
                                  return c != '*' && c != '>' && c != '.';
                              }));
    const unsigned edits_allowed = letters < 3 ? 0 : letters < 8 ? 1 : edits_max;
    for (unsigned edits = 0; edits <= edits_allowed; ++edits) {
        if (is_within(name, topic, edits)) {
            return Similarity{edits, edits == 0   ? "the names differ only in case"
                                     : edits == 1 ? "the names are one typing mistake apart"
                                                  : "the names are two typing mistakes apart"};
        }
    }
    if (topic.starts_with(name + '.')) {
        return Similarity{edits_max + 1, "the frame's name has more segments: '*' takes exactly "
                                         "one, and '>' any number"};
    }
    if (name.starts_with(topic) && name.rfind('.') == topic.size()) {
        return Similarity{edits_max + 2, "the frame's name lacks the last segment"};
    }
    return std::nullopt;
}

} // namespace

std::optional<Similarity> similarity_of(std::string_view wildcard, std::string_view topic) {
    std::optional<Similarity> best;
    for (wire::Parts alternatives(wildcard, ','); alternatives.has_more();) {
        std::optional<Similarity> one = similarity_of_one(alternatives.next(), topic);
        if (one && (!best || one->distance < best->distance)) {
            best = std::move(one);
        }
    }
    return best;
}

} // namespace trunkline::gateway::explain
