#include "protocols/stomp/worker/subscribe_options.hh"

#include "base/text/ascii.hh"
#include "base/text/decimal.hh"

namespace trunkline::gateway::stomp {
namespace {

constexpr std::array<std::string_view, 3> ack_mode_names{"auto", "client", "client-individual"};

std::string_view read_flag(std::string_view value, bool& flag) {
    flag = equals_in_any_case(value, "true");
    return flag || equals_in_any_case(value, "false") ? "" : "must be true or false";
}

/// One that ActiveMQ takes behind `activemq.` as a header, and behind `consumer.` as an option.
std::string_view read_consumer_option(std::string_view name, std::string_view value,
                                      SubscribeOptions& into) {
    Consumers::Request& request = into.request;
    if (name == "prefetchSize") {
        into.prefetch = parse_decimal<std::uint32_t>(value);
        return into.prefetch > 0U ? "" : "must be 1 or more";
    }
    if (name == "maximumPendingMessageLimit") {
        const std::optional<int> limit = parse_decimal<int>(value);
        request.when_behind = limit > 0 ? wire::WhenBehind::drop : wire::WhenBehind::wait;
        return limit ? "" : "must be a number";
    }
    if (name == "priority") {
        const std::optional<std::int8_t> priority = parse_decimal<std::int8_t>(value);
        request.options.priority = priority.value_or(0);
        return priority ? "" : "must be from -128 to 127";
    }
    if (name == "selector") {
        request.terms.selector = value;
        return {};
    }
    bool changes_nothing = false; // Those choose among a broker's threads and ways to acknowledge.
    for (const auto& [known, flag] : {std::pair{"noLocal", &into.is_no_local},
                                      {"exclusive", &request.options.is_exclusive},
                                      {"retroactive", &request.options.is_retroactive},
                                      {"browser", &request.options.is_browser},
                                      {"dispatchAsync", &changes_nothing},
                                      {"optimizedAcknowledge", &changes_nothing}}) {
        if (name == known) {
            return read_flag(value, *flag);
        }
    }
    return name == "subscriptionName" ? "" : "is not offered";
}

std::string_view read_header(const Header& header, SubscribeOptions& into) {
    constexpr std::string_view prefix = "activemq.";
    const auto [name, value] = header;
    if (name.starts_with(prefix)) {
        return read_consumer_option(name.substr(prefix.size()), value, into);
    }
    if (name == "browser" || name == "selector") {
        return read_consumer_option(name, value, into);
    }
    if (name == "ack") {
        const auto* found = std::ranges::find_if(ack_mode_names, [given = value](auto known) {
            return equals_in_any_case(given, known);
        });
        into.request.mode |= (found - ack_mode_names.begin()) % ack_mode_names.size();
        return found != ack_mode_names.end() ? "" : "must be auto, client or client-individual";
    }
    if (name == "trunkline_gap_errors") {
        return read_flag(value, into.request.wants_lone_gaps);
    }
    return name == "transformation" && value != "jms-byte" ? "is not offered" : "";
}

} // namespace

dataplane::Task::Reason SubscribeOptions::read(const Head& head,
                                               std::string_view destination_options) {
    constexpr std::string_view prefix = "consumer.";
    for (const Header& header : head.headers) {
        if (const std::string_view error = read_header(header, *this); !error.empty()) {
            return {header.name.substr(0, 100), " ", error};
        }
    }
    for (wire::Parts options(destination_options, '&');
         !destination_options.empty() && options.has_more();) {
        wire::Parts sides(options.next(), '=');
        const std::string_view name = sides.next();
        // These two would need their values decoded. Headers can say the same.
        const bool is_offered = name.starts_with(prefix) && !name.ends_with(".selector") &&
                                !name.ends_with(".subscriptionName");
        if (const std::string_view error =
                is_offered ? read_consumer_option(name.substr(prefix.size()), sides.next(), *this)
                           : "is not offered";
            !error.empty()) {
            return {"the destination's option ", name.substr(0, 100), " ", error};
        }
    }
    return {};
}

} // namespace trunkline::gateway::stomp
