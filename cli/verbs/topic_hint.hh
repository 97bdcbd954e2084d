#pragma once

#include "base/text/words.hh"
#include "cli/output/output.hh"

#include <algorithm>

namespace trunkline::cli {

/// Tells of a name that is spelled for another system. It is a valid name here too, so using it
/// would otherwise fail in silence.
inline void hint_at_spelling(std::string_view topic) {
    for (const std::string_view prefix : {"/topic/", "/queue/", "topic://", "queue://"}) {
        if (topic.starts_with(prefix)) {
            const bool is_queue = prefix.find("queue") != std::string_view::npos;
            tell(std::string("hint: ").append(prefix) + " is taken as part of the name; other " +
                 "clients' " + std::string(topic) + " is " +
                 std::string(topic.substr(prefix.size())) + (is_queue ? " with --queue" : " here"));
        }
    }
    // MQTT has both, and AMQP the first.
    const std::vector<std::string_view> segments = text::split(topic, "./,");
    const auto foreign = std::ranges::find_if(
        segments, [](std::string_view segment) { return segment == "#" || segment == "+"; });
    if (foreign != segments.end()) {
        tell(std::string("hint: ").append(*foreign) +
             " matches only itself. The wildcards are * for one segment and > for the rest, "
             "between dots, as in 'sensors.*.celsius' or 'sensors.>'");
    }
}

} // namespace trunkline::cli
