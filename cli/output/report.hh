#pragma once

// Shows a gateway's JSON answers to people.

#include "cli/output/json.hh"

#include <ostream>

namespace trunkline::cli {

/// Throws unless the text is a JSON object.
Json parse_answer(const std::string& text);

/// Prints an answer as it came, or else its summary.
void print_report(const std::string& text, bool as_json, std::string (*summary_of)(const Json&));

/// Null if it is missing, since the gateway may be of another version.
const Json& member(const Json& object, const char* name);

/// A member as printable text, or "-" if there is nothing to show.
std::string cell(const Json& object, const char* name);

/// The same for a fraction, and for a list.
std::string percentage(const Json& object, const char* name);
std::string list_cell(const Json& object, const char* name, const char* separator);

/// A titled table with a row per item. The columns are headed by their names in the JSON.
void write_section(std::ostream& out, const char* title, const Json& items,
                   const std::vector<const char*>& columns);

void write_tunnels(std::ostream& out, const Json& tunnels);
void write_store(std::ostream& out, const Json& store);
void write_reload(std::ostream& out, const Json& outcome);

} // namespace trunkline::cli
