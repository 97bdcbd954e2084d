#include "cli/output/report.hh"

#include "cli/output/output.hh"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace trunkline::cli {
namespace {

using Row = std::vector<std::string>;

std::string shown(const Json& value) {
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

void write_table(std::ostream& out, const std::vector<Row>& rows) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const Row& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::max(widths[i], count_characters(row[i]));
        }
    }
    for (const Row& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::size_t padding =
                i + 1 < row.size() ? widths[i] - count_characters(row[i]) : 0;
            out << "  " << row[i] << std::string(padding, ' ');
        }
        out << '\n';
    }
}

} // namespace

Json parse_answer(const std::string& text) {
    Json parsed = Json::parse(text, nullptr, false);
    if (!parsed.is_object()) {
        throw std::runtime_error("the gateway's answer is not a JSON object");
    }
    return parsed;
}

void print_report(const std::string& text, bool as_json, std::string (*summary_of)(const Json&)) {
    if (as_json) {
        print(text.ends_with('\n') ? text : text + '\n');
    } else {
        print(summary_of(parse_answer(text)));
    }
}

const Json& member(const Json& object, const char* name) {
    static const Json missing;
    return object.contains(name) ? object[name] : missing;
}

std::string cell(const Json& object, const char* name) {
    return shown(member(object, name));
}

std::string percentage(const Json& object, const char* name) {
    const Json& fraction = member(object, name);
    return fraction.is_number() && fraction >= 0 ? shown(100 * fraction.get<double>()) + "%" : "-";
}

std::string list_cell(const Json& object, const char* name, const char* separator) {
    std::string list;
    for (const Json& item : member(object, name)) {
        list.append(list.empty() ? "" : separator).append(shown(item));
    }
    return list.empty() ? "-" : list;
}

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

} // namespace trunkline::cli
