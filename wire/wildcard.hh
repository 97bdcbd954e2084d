#pragma once

// A subscription's name can stand for many, as in ActiveMQ. Dots divide a name into segments. `*`
// is any one segment, `>` at the end is any number of them or none, and commas join alternatives.

#include "wire/destination.hh"

#include <boost/container/static_vector.hpp>

#include <algorithm>

namespace trunkline::wire {

/// Goes through the parts of a text. There is always at least one.
class Parts {
public:
    Parts(std::string_view text, char separator) : rest_(text), separator_(separator) {}

    bool has_more() const { return has_more_; }
    std::string_view next() {
        const std::size_t end = rest_.find(separator_);
        const std::string_view part = rest_.substr(0, end);
        has_more_ = end != rest_.npos;
        rest_.remove_prefix(has_more_ ? end + 1 : rest_.size());
        return part;
    }

private:
    std::string_view rest_;
    char separator_;
    bool has_more_ = true;
};

inline bool is_wildcard(std::string_view name) {
    return std::ranges::any_of(name, [](char c) { return c == '*' || c == '>' || c == ','; });
}

/// What is wrong with the name of a destination of any kind, or nothing.
std::string_view name_error(std::string_view name);
/// The same for a subscription's, which may be a wildcard.
std::string_view wildcard_error(std::string_view name);

bool matches(std::string_view wildcard, std::string_view name);
/// True if the first matches every name that the second does. Neither is a list or has a kind.
bool covers(std::string_view wildcard, std::string_view narrower);

/// A receiver of files takes their parts on `trunkline.file.<number>.<its node id>`.
inline constexpr std::string_view file_topic_prefix = "trunkline.file.";
inline bool is_file_topic(std::string_view name) {
    return name.starts_with(file_topic_prefix) && !is_wildcard(name);
}
inline std::string_view receiver_of(std::string_view file_topic) {
    const std::size_t dot = file_topic.find('.', file_topic_prefix.size());
    return dot != file_topic.npos ? file_topic.substr(dot + 1) : "";
}

/// A loss is recorded by hashes of its topic and of the first two segments of that. A wildcard
/// subscription goes by the hashes of its own start, so it never misses a gap.
using Digests = boost::container::static_vector<std::uint64_t, 4>;
Digests digests_of(std::string_view topic, std::uint64_t seed = 0);

/// For one alternative of a wildcard.
Digests digests_for(std::string_view alternative, std::uint64_t seed);

void for_each_digest_for(std::string_view wildcard, std::uint64_t seed, auto visit) {
    for (Parts alternatives(wildcard, ','); alternatives.has_more();) {
        std::ranges::for_each(digests_for(alternatives.next(), seed), visit);
    }
}

} // namespace trunkline::wire
