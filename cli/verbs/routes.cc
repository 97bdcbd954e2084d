#include "cli/output/report.hh"
#include "cli/verbs/verbs.hh"

#include <sstream>

namespace trunkline::cli {
namespace {

/// Routes or edges, as they are shown. The gateway writes -1 for what it has not measured.
Json rows_of(Json items) {
    for (Json& item : items) {
        for (Json& value : item) {
            if (value.is_number() && value < 0) {
                value = nullptr;
            }
        }
        item["path"] = list_cell(item, "path", " > ");
        item["loss"] = percentage(item, "loss");
    }
    return items;
}

std::string summary_of(const Json& state) {
    std::ostringstream out;
    const std::size_t nodes = member(state, "nodes").size();
    out << cell(state, "observer") << ": " << nodes << (nodes == 1 ? " node" : " nodes")
        << ", times in ms\n";
    write_section(out, "Routes", rows_of(member(state, "routes")),
                  {"to", "choice", "rtt", "probedRtt", "directRtt", "viaGRtt", "path"});
    write_section(
        out, "Edges", rows_of(member(state, "edges")),
        {"from", "to", "up", "rtt", "loss", "cost", "conns", "inferred", "backup", "noTransit"});
    return out.str();
}

} // namespace

void routes(const client::Options& gateway, bool as_json) {
    print_report(client::Control(gateway).routes(), as_json, summary_of);
}

} // namespace trunkline::cli
