#include "cli/output/report.hh"
#include "cli/verbs/property_flag.hh"
#include "cli/verbs/verbs.hh"
#include "client/session/head_encoder.hh"
#include "wire/client_protocol.hh"
#include "wire/frame.hh"
#include "wire/properties.hh"
#include "wire/topic.hh"

#include <sstream>

namespace trunkline::cli {
namespace {

/// The frame is the payload of a call.
constexpr std::size_t explained_body_bytes_max = client::payload_bytes_max - wire::head_bytes_max;

/// Strings and untyped values differ only in their type codes.
void make_strings_untyped(std::string& frame) {
    const Bytes properties = wire::Frame(bytes_of(frame).data()).properties();
    const std::size_t string_code = wire::PropertyValue(std::string_view()).index();
    const std::size_t untyped_code = wire::PropertyValue(wire::Untyped()).index();
    for (wire::PropertyReader reader(properties); const auto property = reader.next_encoded();) {
        if (property->type == string_code) {
            frame[property->name.data() - frame.data() - sizeof(wire::PropertyHeader)] =
                static_cast<char>(untyped_code);
        }
    }
}

/// The library's encoder makes it, so it is the very frame that `pub` would send.
std::string described_frame(const ExplainArguments& arguments) {
    const std::string body = text_or_input(arguments.body, explained_body_bytes_max);
    if (body.size() > explained_body_bytes_max) {
        throw std::invalid_argument("--body: over the limit of 224 KiB");
    }
    client::PublishOptions options = arguments.options;
    options.key = arguments.key;
    options.kind = arguments.is_for_queue ? client::Kind::queue : client::Kind::topic;
    for (const std::string& flag : arguments.properties) {
        options.properties.push_back(parse_property(flag));
    }
    client::HeadEncoder encoder;
    const Bytes record = encoder.encode(arguments.topic, body.size(), options, wire::shards_max);
    std::string frame = std::string(text_of(record.subspan(sizeof(wire::RecordHeader)))) + body;
    if (arguments.is_untyped) {
        make_strings_untyped(frame);
    }
    return frame;
}

std::string counted(std::size_t count, const char* noun) {
    return (count == 0 ? "no" : std::to_string(count)) + ' ' + noun + (count > 1 ? "s" : "");
}

void write_verdict(std::ostream& out, const Json& answer) {
    const bool is_queue = member(answer, "queue") == true;
    const std::size_t count = answer.value("recipient_count", std::size_t{0});
    out << "A frame for the " << (is_queue ? "queue " : "topic ") << cell(answer, "topic")
        << ", published at " << cell(answer, "node") << " in the tenant " << cell(answer, "tenant");
    if (const std::string refusal = cell(answer, "refusal"); refusal != "-") {
        out << ", would be refused: " << refusal << ".\n";
    } else if (is_queue && count == 0) {
        out << ", would wait there for a consumer.\n";
    } else if (is_queue) {
        out << ", would go to " << (count > 1 ? "one of " : "") << counted(count, "consumer")
            << ".\n";
    } else {
        out << ", would reach " << counted(count, "subscription") << ".\n";
    }
}

void write_recipients(std::ostream& out, const Json& answer) {
    Json recipients = member(answer, "recipients");
    for (Json& recipient : recipients) {
        recipient["path"] =
            member(recipient, "path").empty() ? "here" : list_cell(recipient, "path", " > ");
    }
    write_section(out, "Recipients", recipients,
                  {"gateway", "path", "topic", "kind", "client", "durable", "selector", "pattern"});
    if (const std::size_t count = answer.value("recipient_count", std::size_t{0});
        count > recipients.size()) {
        out << "  and " << count - recipients.size() << " more\n";
    }
}

void write_near_misses(std::ostream& out, const Json& answer) {
    Json left_out = member(answer, "near_miss_counts");
    out << "\nNear misses" << (left_out.empty() ? ": none\n" : ":\n");
    for (const Json& miss : member(answer, "near_misses")) {
        out << "  " << cell(miss, "topic") << " at " << cell(miss, "gateway");
        for (const char* name : {"client", "durable", "selector", "pattern"}) {
            if (const std::string text = cell(miss, name); text != "-") {
                out << ", " << name << ' ' << text;
            }
        }
        const std::string reason = cell(miss, "reason");
        out << "\n    " << reason << ": " << cell(miss, "detail") << '\n';
        left_out[reason] = left_out.value(reason, 0) - 1;
    }
    for (const auto& [reason, count] : left_out.items()) {
        if (count > 0) {
            out << "  and " << count << " more for the reason " << reason << '\n';
        }
    }
}

std::string explanation_text(const Json& answer) {
    std::ostringstream out;
    write_verdict(out, answer);
    write_recipients(out, answer);
    write_near_misses(out, answer);
    if (!member(answer, "out_of_reach").empty()) {
        out << "\nOut of reach, so their newer subscriptions are not known: "
            << list_cell(answer, "out_of_reach", ", ") << '\n';
    }
    if (member(answer, "complete") == false) {
        out << "\nTime ran out before every subscription was tried.\n";
    }
    if (member(answer, "recipient_count") == 0 && member(answer, "all_tenants") == false) {
        out << "\nSubscriptions in other tenants are shown only to a superuser.\n";
    }
    return out.str();
}

} // namespace

void explain(const client::Options& gateway, const ExplainArguments& arguments) {
    const std::string frame = described_frame(arguments);
    client::Control control(gateway);
    // Unlike the status, the routes do not grow with the subscriptions.
    const std::string node =
        arguments.node.empty() ? cell(parse_answer(control.routes()), "observer") : arguments.node;
    const std::string answer = control.call(node, "explain", frame);
    if (!arguments.is_for_queue) {
        client::check_name(arguments.topic, parse_answer(answer).at("shards"), {});
    }
    print_report(answer, arguments.as_json, explanation_text);
}

} // namespace trunkline::cli
