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

/// One for each spare, and for each route that has none.
Json spare_rows_of(const Json& routes) {
    Json rows = Json::array();
    for (const Json& route : routes) {
        Json spares = member(route, "spares");
        if (spares.empty()) {
            spares = {{{"path", {"no disjoint spare"}}, {"rtt", -1}}};
        }
        for (const Json& spare : spares) {
            rows.emplace_back(route).update(spare);
        }
    }
    return rows_of(rows);
}

std::string summary_of(const Json& state) {
    std::ostringstream out;
    const std::size_t nodes = member(state, "nodes").size();
    out << cell(state, "observer") << ": " << nodes << (nodes == 1 ? " node" : " nodes")
        << ", times in ms\n";
    write_section(out, "Routes", rows_of(member(state, "routes")),
                  {"to", "choice", "rtt", "probedRtt", "directRtt", "viaGRtt", "path"});
    write_section(
        out, "Spares", spare_rows_of(member(state, "routes")),
        {"to", "spareState", "winner", "rtt", "copiesSent", "copiesArrived", "copiesWon", "path"});
    write_section(out, "Edges", rows_of(member(state, "edges")),
                  {"from", "to", "up", "rtt", "loss", "cost", "conns", "inferred", "backup",
                   "noTransit", "metered"});
    return out.str();
}

} // namespace

void routes(const client::Options& gateway, bool as_json) {
    print_report(client::Control(gateway).routes(), as_json, summary_of);
}

} // namespace trunkline::cli
