#include "cli/output/output.hh"
#include "cli/output/report.hh"
#include "cli/verbs/verbs.hh"

#include <iomanip>

namespace trunkline::cli {
namespace {

/// What is not as the file asks, although the reload went through.
std::vector<std::string> caveats_of(const Json& outcome) {
    std::vector<std::string> caveats;
    if (const std::string keys = list_cell(outcome, "needs_restart", ", "); keys != "-") {
        caveats.push_back("a restart is needed to change " + keys);
    }
    for (const Json& warning : member(outcome, "warnings")) {
        caveats.push_back(printable(warning.get<std::string>()));
    }
    return caveats;
}

} // namespace

void write_reload(std::ostream& out, const Json& outcome) {
    if (outcome.is_null()) {
        return;
    }
    const std::time_t time = outcome.value("at_ms", std::time_t{0}) / 1000;
    out << "Last reload: " << std::put_time(std::gmtime(&time), "%FT%TZ") << ", "
        << (member(outcome, "result") == "ok" ? "ok" : "failed: " + cell(outcome, "error")) << '\n';
    for (const std::string& caveat : caveats_of(outcome)) {
        out << "  " << caveat << '\n';
    }
}

void reload(const client::Options& gateway, bool as_json) {
    const std::string answer = client::Control(gateway).reload();
    const Json outcome = parse_answer(answer);
    if (as_json) {
        print(answer + "\n");
    }
    if (member(outcome, "result") != "ok") {
        throw std::runtime_error("the reload failed, and nothing has changed: " +
                                 outcome.value("error", ""));
    }
    if (const std::string keys = list_cell(outcome, "changed", ", "); !as_json) {
        print(keys == "-" ? "reloaded\n" : "reloaded, and changed " + keys + "\n");
    }
    for (const std::string& caveat : caveats_of(outcome)) {
        tell("trunkline: warning: " + caveat);
    }
}

} // namespace trunkline::cli
