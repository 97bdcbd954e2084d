#include "cli/top/frame.hh"

#include "cli/output/output.hh"
#include "cli/output/report.hh"

#include <boost/locale/utf.hpp>

#include <algorithm>
#include <array>
#include <cwchar>
#include <numeric>

namespace trunkline::cli {
namespace {

constexpr std::size_t name_columns_min = 8;

/// The longest start of a printable text that fits, and the columns that it takes.
std::pair<std::string_view, std::size_t> start_within(std::string_view text, std::size_t columns) {
    const char* end = text.begin();
    std::size_t used = 0;
    for (const char* next = end; next != text.end(); end = next) {
        const auto c = boost::locale::utf::utf_traits<char>::decode(next, text.end());
        const auto width = static_cast<std::size_t>(std::abs(::wcwidth(static_cast<wchar_t>(c))));
        if (used + width > columns) {
            break;
        }
        used += width;
    }
    return {{text.begin(), end}, used};
}

std::size_t columns_of(std::string_view text) {
    return start_within(text, SIZE_MAX).second;
}

/// Three digits and a prefix, as in 1.25M.
std::string compact(const Json& object, const char* name) {
    if (!member(object, name).is_number()) {
        return "-";
    }
    constexpr std::array prefixes = {"", "k", "M", "G", "T"};
    double value = member(object, name).get<double>();
    std::size_t prefix = 0;
    for (; value >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) {
        value /= 1000;
    }
    const bool is_whole = value >= 99.95 || (prefix == 0 && value == static_cast<int>(value));
    const int decimals = is_whole ? 0 : value >= 9.995 ? 1 : 2;
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%.*f%s", decimals, value, prefixes[prefix]);
    return text.data();
}

std::string names_in(const Json& object, const char* name) {
    std::string names;
    for (const auto& item : member(object, name).items()) {
        names.append(names.empty() ? "" : ",").append(printable(item.key()));
    }
    return names.empty() ? "-" : names;
}

/// Numbers keep a width of their own, so that a table holds still. Names give way to them.
struct TopColumn {
    enum Kind : std::uint8_t { number, word, name };

    const char* heading;
    const char* member;
    Kind kind = number;
    std::string (*show)(const Json&, const char*) = kind == number ? compact : cell;
};

struct TopTable {
    const char* member;
    const char* when_empty;
    std::vector<TopColumn> columns;
};

const std::array<TopTable, 3> top_tables{{
    {"cores",
     "no workers",
     {{"CORE", "core"},
      {"BUSY", "busy", TopColumn::number, percentage},
      {"CLIENTS", "clients"},
      {"PUB/s", "published_per_s"},
      {"PUB_MB/s", "published_mb_per_s"},
      {"DLV/s", "delivered_per_s"},
      {"DLV_MB/s", "delivered_mb_per_s"},
      {"RLY_MB/s", "relayed_mb_per_s"},
      {"DROP/s", "dropped_per_s"},
      {"WHY", "dropped_per_s_by_reason", TopColumn::name, names_in}}},
    {"links",
     "no links",
     {{"PEER", "peer", TopColumn::name},
      {"STATE", "state", TopColumn::word},
      {"OVER", "transport", TopColumn::word},
      {"LANES", "lanes"},
      {"RTT_MS", "rtt_ms"},
      {"LOSS", "loss", TopColumn::number, percentage},
      {"TX_MB/s", "sent_mb_per_s"},
      {"RX_MB/s", "received_mb_per_s"},
      {"BACKLOG", "backlog"}}},
    {"slowest",
     "none is behind",
     {{"SUBSCRIBER", "client", TopColumn::name},
      {"TENANT", "tenant", TopColumn::name},
      {"TOPIC", "topic", TopColumn::name},
      {"BEHIND_B", "behind_bytes"},
      {"MODE", "when_behind", TopColumn::word},
      {"SLOWING", "slowing", TopColumn::word}}},
}};

/// Narrows the widest name until the table fits, or all are as narrow as they get.
void narrow_names(const TopTable& table, std::vector<std::size_t>& widths, std::size_t columns) {
    const auto name_width = [&](const std::size_t& width) {
        return table.columns[&width - widths.data()].kind == TopColumn::name ? width : 0;
    };
    std::size_t total = std::accumulate(widths.begin(), widths.end(), widths.size() - 1);
    for (; total > columns; --total) {
        std::size_t& widest = *std::ranges::max_element(widths, {}, name_width);
        if (name_width(widest) <= name_columns_min) {
            break;
        }
        --widest;
    }
}

std::string fitted(std::string text, std::size_t width, bool is_flush_right) {
    if (columns_of(text) > width) {
        text = std::string(start_within(text, width - 1).first) + "~";
    }
    return text.insert(is_flush_right ? 0 : text.size(), width - columns_of(text), ' ');
}

/// A heading, and `room` lines of items at most.
void add_table(std::vector<ScreenLine>& lines, const TopTable& table, const Json& items,
               std::size_t room, std::size_t columns) {
    const std::size_t listed = items.size() <= room ? items.size() : room - 1;
    std::vector<std::vector<std::string>> rows(1 + listed);
    std::vector<std::size_t> widths;
    for (const TopColumn& column : table.columns) {
        const std::size_t digits = column.show == percentage ? 7 : column.show == compact ? 5 : 0;
        std::size_t& width = widths.emplace_back(digits);
        for (std::size_t row = 0; row < rows.size(); ++row) {
            rows[row].push_back(row == 0 ? column.heading
                                         : column.show(items.at(row - 1), column.member));
            width = std::max(width, columns_of(rows[row].back()));
        }
    }
    narrow_names(table, widths, columns);
    for (const std::vector<std::string>& row : rows) {
        std::string text;
        for (std::size_t i = 0; i < row.size(); ++i) {
            text += fitted(row[i], widths[i], table.columns[i].kind == TopColumn::number) + ' ';
        }
        lines.push_back({text.erase(text.find_last_not_of(' ') + 1), &row == &rows.front()});
    }
    if (items.empty()) {
        lines.push_back({table.when_empty});
    } else if (listed < items.size()) {
        lines.push_back({"and " + std::to_string(items.size() - listed) + " more"});
    }
}

/// Deals the rows out in turn, so that no table crowds another off the screen.
std::vector<std::size_t> share_rows(const Json& figures, std::size_t rows) {
    std::vector<std::size_t> shares;
    shares.reserve(top_tables.size());
    for (const TopTable& table : top_tables) {
        shares.push_back(std::max<std::size_t>(member(figures, table.member).size(), 1));
    }
    const std::size_t overhead = 2 * top_tables.size() + 1;
    while (std::accumulate(shares.begin(), shares.end(), overhead) > rows &&
           std::ranges::max(shares) > 1) {
        --*std::ranges::max_element(shares);
    }
    return shares;
}

} // namespace

std::vector<ScreenLine> lay_out_top(const Json& figures, std::string_view notice, ScreenSize size) {
    std::vector<ScreenLine> lines{{cell(figures, "node") + ": up " + cell(figures, "uptime_s") +
                                   " s, subscriptions: " + cell(figures, "subscriptions")}};
    if (member(figures, "held_bytes") > 0) {
        lines.front().text += ", held: " + cell(figures, "held_bytes") + " bytes for " +
                              cell(figures, "held_age_s") + " s";
    }
    const std::vector<std::size_t> shares = share_rows(figures, size.rows);
    for (std::size_t i = 0; i < top_tables.size(); ++i) {
        lines.push_back({i == 0 ? printable(notice) : ""});
        add_table(lines, top_tables[i], member(figures, top_tables[i].member), shares[i],
                  size.columns);
    }
    lines.resize(std::min(lines.size(), size.rows));
    for (ScreenLine& line : lines) {
        line.text.resize(start_within(line.text, size.columns).first.size());
    }
    return lines;
}

} // namespace trunkline::cli
