#include "base/text/printable.hh"
#include "cli/doctor/finding.hh"
#include "cli/output/json.hh"

#include <iomanip>
#include <sstream>

namespace trunkline::checkup {
namespace {

const char* name_of(Level level) {
    constexpr std::array names{"ok", "warning", "failure"};
    return names[static_cast<std::size_t>(level)];
}

} // namespace

std::string as_text(const Findings& findings) {
    std::ostringstream out;
    for (const Finding& finding : findings) {
        out << std::left << std::setw(9) << name_of(finding.level) << std::setw(14) << finding.check
            << printable(finding.message) << '\n';
        for (const std::string& command : finding.remedy) {
            out << "    " << command << '\n';
        }
    }
    return out.str();
}

std::string as_json_line(const Findings& findings) {
    cli::Json items = cli::Json::array();
    for (const Finding& finding : findings) {
        items.push_back({{"check", finding.check},
                         {"level", name_of(finding.level)},
                         {"message", finding.message},
                         {"remedy", finding.remedy}});
    }
    return cli::json_line({{"findings", items}});
}

} // namespace trunkline::checkup
