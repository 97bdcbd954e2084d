#pragma once

// Queues and temporary destinations are named where a topic would be, behind one byte for their
// kind. No topic starts with such a byte.

#include "base/hash.hh"
#include "base/text/fixed_string.hh"
#include "wire/bundle.hh"
#include "wire/topic.hh"

#include <array>

namespace trunkline::wire {

enum class Kind : std::uint8_t { topic, queue, temporary_topic, temporary_queue };

/// One byte longer than a name may be, so that one that is too long is refused.
using Name = FixedString<topic_bytes_max + 1>;

inline constexpr std::string_view dead_letter_queue = "\1ActiveMQ.DLQ";

inline Kind kind_of(std::string_view name) {
    const unsigned first = name.empty() ? 0U : static_cast<unsigned char>(name.front());
    return first <= static_cast<unsigned>(Kind::temporary_queue) ? static_cast<Kind>(first)
                                                                 : Kind::topic;
}

inline bool is_queue(Kind kind) {
    return kind == Kind::queue || kind == Kind::temporary_queue;
}

inline bool is_temporary(Kind kind) {
    return kind >= Kind::temporary_topic;
}

/// Without its kind.
inline std::string_view bare(std::string_view name) {
    return name.substr(kind_of(name) == Kind::topic ? 0 : 1);
}

/// A topic that starts with a kind's byte gets a name that is refused, and not one of that kind.
inline Name name_of(Kind kind, std::string_view bare_name) {
    const char mark = kind != Kind::topic ? static_cast<char>(kind) : '\x7f';
    const bool is_marked = kind != Kind::topic || kind_of(bare_name) != Kind::topic;
    return {{&mark, is_marked ? 1U : 0U}, bare_name};
}

/// All frames of a queue have this key hash, so that one worker owns them.
inline std::int32_t route_of(std::string_view queue) {
    return static_cast<std::int32_t>(hash_of(queue));
}

inline Tier tier_for(std::string_view name) {
    return is_queue(kind_of(name)) ? Tier::queue : Tier::bulk;
}

/// How each kind is written, in the order of Kind.
using Spelling = std::array<std::string_view, 4>;
/// By STOMP, and in a frame's JMSReplyTo.
inline constexpr Spelling path_spelling{"/topic/", "/queue/", "/remote-temp-topic/",
                                        "/remote-temp-queue/"};
/// By JMS, and so in selectors.
inline constexpr Spelling uri_spelling{"topic://", "queue://", "temp-topic://", "temp-queue://"};

struct Destination {
    Kind kind;
    std::string_view bare_name;

    static Destination of(std::string_view name) { return {kind_of(name), bare(name)}; }
    static std::optional<Destination> parse(std::string_view text, const Spelling& spelling) {
        for (std::size_t kind = 0; kind < spelling.size(); ++kind) {
            if (text.starts_with(spelling[kind])) {
                return Destination{static_cast<Kind>(kind), text.substr(spelling[kind].size())};
            }
        }
        return std::nullopt;
    }

    Name name() const { return name_of(kind, bare_name); }
    std::string_view prefix_in(const Spelling& spelling) const {
        return spelling[static_cast<std::size_t>(kind)];
    }
};

} // namespace trunkline::wire
