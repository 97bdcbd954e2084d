#include "cli/output/report.hh"
#include "cli/verbs/verbs.hh"

#include <sstream>

namespace trunkline::cli {
namespace {

/// The gateway writes -1 for what it has not measured.
void blank_unmeasured(Json& item) {
    for (Json& value : item) {
        if (value.is_number() && value < 0) {
            value = nullptr;
        }
    }
}

void write_routes(std::ostream& out, Json routes) {
    for (Json& route : routes) {
        blank_unmeasured(route);
        route["path"] = path_cell(route, "path");
    }
    write_section(out, "Routes", routes,
                  {"to", "choice", "rtt", "probedRtt", "directRtt", "viaGRtt", "path"});
}

void write_edges(std::ostream& out, Json edges) {
    for (Json& edge : edges) {
        blank_unmeasured(edge);
        edge["loss"] = percentage(edge, "loss");
    }
    write_section(
        out, "Edges", edges,
        {"from", "to", "up", "rtt", "loss", "cost", "conns", "inferred", "backup", "noTransit"});
}

std::string summary_of(const Json& state) {
    std::ostringstream out;
    const std::size_t nodes = member(state, "nodes").size();
    out << cell(state, "observer") << ": " << nodes << (nodes == 1 ? " node" : " nodes")
        << ", times in ms\n";
    write_routes(out, member(state, "routes"));
    write_edges(out, member(state, "edges"));
    return out.str();
}

} // namespace

int routes(const client::Options& gateway, bool as_json) {
    print_report(client::Control(gateway).routes(), as_json, summary_of);
    return exit_success;
}

} // namespace trunkline::cli
