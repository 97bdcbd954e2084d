#include "cli/output/output.hh"
#include "cli/output/report.hh"
#include "cli/verbs/verbs.hh"
#include "wire/call.hh"

#include <sstream>

namespace trunkline::cli {
namespace {

std::string call_queries(const client::Options& gateway, const QueryArguments& arguments,
                         std::string_view action, const Json& payload) {
    client::Control control(gateway);
    const std::string node =
        arguments.node.empty() ? cell(parse_answer(control.status()), "node") : arguments.node;
    return control.call(node, action, json_line(payload), {.tenant = arguments.tenant});
}

std::string query_text(const std::string& argument) {
    std::string text = text_or_input(argument, wire::query_bytes_max);
    if (text.size() > wire::query_bytes_max || !is_utf8(text)) {
        throw std::runtime_error("a query must be at most 8 KiB of UTF-8");
    }
    return text;
}

std::string queries_text(const Json& answer) {
    Json queries = member(answer, "queries");
    std::ostringstream notes;
    for (Json& query : queries) {
        std::string words;
        std::istringstream text(query.value("query", ""));
        for (std::string word; text >> word;) {
            words.append(" ").append(word);
        }
        notes << '\n' << cell(query, "id") << ':' << printable(words) << '\n';
        std::uint64_t skipped = 0;
        for (const auto& [reason, events] : member(query, "skipped").items()) {
            if (events != 0) {
                notes << "  skipped as " << printable(reason) << ": " << events << '\n';
                skipped += events.get<std::uint64_t>();
            }
        }
        query["skipped"] = skipped;
        if (const std::string error = cell(query, "last_error"); error != "-") {
            notes << "  last error: " << error << '\n';
        }
    }
    std::ostringstream table;
    write_section(table, "Queries", queries,
                  {"id", "tenant", "state", "topic", "output_topic", "events", "results", "skipped",
                   "gaps", "groups"});
    return table.str().substr(1) + notes.str();
}

} // namespace

void query_add(const client::Options& gateway, const QueryArguments& arguments) {
    call_queries(gateway, arguments, "queryadd",
                 {{"id", arguments.id},
                  {"query", query_text(arguments.query)},
                  {"input_stream_desc", arguments.input},
                  {"topic", arguments.topic},
                  {"output_topic", arguments.output_topic}});
}

void query_list(const client::Options& gateway, const QueryArguments& arguments) {
    print_report(call_queries(gateway, arguments, "querylist", Json::object()), arguments.as_json,
                 queries_text);
}

void query_remove(const client::Options& gateway, const QueryArguments& arguments) {
    call_queries(gateway, arguments, "queryremove", {{"id", arguments.id}});
}

} // namespace trunkline::cli
