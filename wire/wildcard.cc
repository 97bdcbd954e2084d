#include "wire/wildcard.hh"

namespace trunkline::wire {
namespace {

constexpr std::size_t stem_segments_max = 2;

std::uint64_t digest_of_stem(std::string_view stem, std::uint64_t seed) {
    return hash_of(stem, ~seed);
}

/// The frames of tunnels and of file transfers are for their far ends alone.
bool is_private(std::string_view name) {
    constexpr std::string_view tunnels = "tunnels.";
    return is_file_topic(name) ||
           (name.starts_with(tunnels) && std::ranges::count(name, '.') == 2 &&
            name.find_first_not_of("0123456789.", tunnels.size()) == name.npos);
}

std::string_view alternative_error(std::string_view alternative) {
    if (alternative.empty()) {
        return "a list of names cannot have an empty one";
    }
    bool has_ended = false;
    for (Parts segments(alternative, '.'); segments.has_more();) {
        const std::string_view segment = segments.next();
        if ((has_ended && segment != ">") || (segment.size() > 1 && is_wildcard(segment))) {
            return "a wildcard is a whole segment between dots, and '>' comes last";
        }
        has_ended = segment == ">";
        if (!segment.empty() && !is_wildcard(segment) && !topic_error(segment).empty()) {
            return topic_error(segment);
        }
    }
    return {};
}

} // namespace

std::string_view name_error(std::string_view name) {
    return name.size() > topic_bytes_max && kind_of(name) != Kind::topic
               ? "the name of a queue or a temporary destination can have 254 bytes at most"
               : topic_error(bare(name));
}

std::string_view wildcard_error(std::string_view name) {
    if (!is_wildcard(name) || name.size() > topic_bytes_max) {
        return name_error(name);
    }
    std::string_view error =
        is_temporary(kind_of(name)) ? "a temporary destination cannot be a wildcard" : "";
    for (Parts alternatives(bare(name), ','); error.empty() && alternatives.has_more();) {
        error = alternative_error(alternatives.next());
    }
    return error;
}

bool covers(std::string_view wildcard, std::string_view narrower) {
    Parts given(narrower, '.');
    for (Parts wanted(wildcard, '.'); wanted.has_more();) {
        const std::string_view segment = wanted.next();
        if (segment == ">") {
            return true;
        }
        if (!given.has_more()) {
            return false;
        }
        if (const std::string_view other = given.next();
            segment == "*" ? other == ">" : other != segment) {
            return false;
        }
    }
    return !given.has_more();
}

bool matches(std::string_view wildcard, std::string_view name) {
    bool is_found = false;
    for (Parts alternatives(bare(wildcard), ','); !is_found && alternatives.has_more();) {
        is_found = covers(alternatives.next(), bare(name));
    }
    return is_found && kind_of(wildcard) == kind_of(name) && !is_private(name);
}

Digests digests_of(std::string_view topic, std::uint64_t seed) {
    Digests digests{hash_of(topic, seed)};
    if (kind_of(topic) != Kind::topic || is_private(topic)) {
        return digests;
    }
    digests.push_back(digest_of_stem("", seed));
    for (std::size_t end = topic.find('.');
         end != topic.npos && digests.size() < 2 + stem_segments_max;
         end = topic.find('.', end + 1)) {
        digests.push_back(digest_of_stem(topic.substr(0, end + 1), seed));
    }
    return digests;
}

Digests digests_for(std::string_view alternative, std::uint64_t seed) {
    if (!is_wildcard(alternative)) {
        return {hash_of(alternative, seed)};
    }
    std::size_t size = 0;
    Parts segments(alternative, '.');
    for (std::size_t count = 0; count < stem_segments_max; ++count) {
        const std::string_view segment = segments.next();
        if (is_wildcard(segment)) {
            break;
        }
        size += segment.size() + 1;
    }
    Digests digests{digest_of_stem(alternative.substr(0, size), seed)};
    if (size > 0 && alternative[size] == '>') { // `a.>` takes `a` too.
        digests.push_back(hash_of(alternative.substr(0, size - 1), seed));
    }
    return digests;
}

} // namespace trunkline::wire
