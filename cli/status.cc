#include "cli/json.hh"
#include "cli/output.hh"
#include "cli/text.hh"
#include "cli/verbs.hh"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace trunkline::cli {
namespace {

using Row = std::vector<std::string>;

/// Null if it is missing, since the gateway may be of another version.
const Json& member(const Json& object, const char* name) {
    static const Json missing;
    return object.contains(name) ? object[name] : missing;
}

std::string cell(const Json& object, const char* name) {
    const Json& value = member(object, name);
    std::ostringstream text;
    if (value.is_string()) {
        text << value.get_ref<const std::string&>();
    } else if (value.is_boolean()) {
        text << (value.get<bool>() ? "yes" : "no");
    } else if (value.is_number_float()) {
        text << std::fixed << std::setprecision(2) << value.get<double>();
    } else if (!value.is_null()) {
        text << value;
    }
    return text.view().empty() ? "-" : printable(text.view());
}

std::size_t width_of(const std::string& text) {
    return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xc0U) != 0x80U; });
}

void write_table(std::ostream& out, const std::vector<Row>& rows) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const Row& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::max(widths[i], width_of(row[i]));
        }
    }
    for (const Row& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::size_t padding = i + 1 < row.size() ? widths[i] - width_of(row[i]) : 0;
            out << "  " << row[i] << std::string(padding, ' ');
        }
        out << '\n';
    }
}

/// The columns are headed by their names in the JSON.
void write_section(std::ostream& out, const char* title, const Json& items,
                   const std::vector<const char*>& columns) {
    out << '\n' << title << (items.empty() ? ": none\n" : ":\n");
    if (items.empty()) {
        return;
    }
    std::vector<Row> rows = {Row(columns.begin(), columns.end())};
    for (const Json& item : items) {
        Row& row = rows.emplace_back();
        for (const char* column : columns) {
            row.push_back(cell(item, column));
        }
    }
    write_table(out, rows);
}

void write_links(std::ostream& out, Json links) {
    for (Json& link : links) {
        link["lanes"] = std::to_string(link["lanes"].size()) + "/" + cell(link, "lanes_wanted");
    }
    write_section(out, "Links", links,
                  {"peer", "state", "address", "dialled", "transport", "lanes", "rtt_ms",
                   "bytes_sent", "bytes_received"});
    for (const Json& link : links) {
        for (const auto& [name, label] :
             {std::pair{"transport_note", "not on dpdk"}, {"last_error", "last error"}}) {
            if (const std::string note = cell(link, name); note != "-") {
                out << "  " << cell(link, "peer") << ": " << label << ": " << note << '\n';
            }
        }
    }
}

std::string summary_of(const Json& status) {
    std::ostringstream out;
    out << cell(status, "node") << (member(status, "is_global") == true ? " (global)" : "")
        << ": version " << cell(status, "version") << ", up " << cell(status, "uptime_s") << " s, "
        << cell(status, "shards") << " shards\n";
    if (const Json& dpdk = member(status, "dpdk"); dpdk.is_null()) {
        out << "DPDK: off\n";
    } else {
        out << "DPDK: " << cell(dpdk, "driver") << " at " << cell(dpdk, "address")
            << (member(dpdk, "up") == true ? ", up\n" : ", down\n");
    }
    write_section(out, "Workers", member(status, "workers"),
                  {"worker", "core", "clients", "frames_published", "frames_delivered", "busy_s"});
    write_links(out, member(status, "links"));
    write_section(out, "Dials", member(status, "dials"),
                  {"target", "state", "peer", "failures", "retry_in_ms", "last_error"});
    write_section(out, "Subscriptions", member(status, "subscriptions"),
                  {"client", "topic", "when_behind", "behind_bytes", "slowing"});
    return out.str();
}

} // namespace

int status(const client::Options& gateway, bool as_json) {
    const std::string text = client::Control(gateway).status();
    if (as_json) {
        print(text.ends_with('\n') ? text : text + '\n');
        return exit_success;
    }
    const Json parsed = Json::parse(text, nullptr, false);
    if (!parsed.is_object()) {
        throw std::runtime_error("the gateway's status is not a JSON object");
    }
    print(summary_of(parsed));
    return exit_success;
}

} // namespace trunkline::cli
