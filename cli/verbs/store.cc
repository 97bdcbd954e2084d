#include "cli/output/report.hh"
#include "cli/verbs/verbs.hh"

#include <sstream>

namespace trunkline::cli {
namespace {

std::string call_store(const client::Options& gateway, const StoreArguments& arguments,
                       std::string_view action) {
    client::Control control(gateway);
    const std::string node =
        arguments.node.empty() ? cell(parse_answer(control.status()), "node") : arguments.node;
    return control.call(node, action, arguments.name, {.tenant = arguments.tenant});
}

std::string store_text(const Json& store) {
    std::ostringstream out;
    write_store(out, store);
    return out.str().substr(1);
}

} // namespace

void write_store(std::ostream& out, const Json& store) {
    const std::string title =
        "Store, " + cell(store, "used_bytes") + " of " + cell(store, "size_bytes") + " bytes used";
    write_section(
        out, title.c_str(), member(store, "held"),
        {"kind", "name", "tenant", "topic", "frames", "bytes", "age_s", "full", "present"});
    if (member(store, "left_out") > 0) {
        out << "  and " << cell(store, "left_out") << " that hold less\n";
    }
    if (const std::string fault = cell(store, "fault"); fault != "-") {
        out << "  it has failed: " << fault << '\n';
    }
}

void store_list(const client::Options& gateway, const StoreArguments& arguments) {
    print_report(call_store(gateway, arguments, "storelist"), arguments.as_json, store_text);
}

void store_remove(const client::Options& gateway, const StoreArguments& arguments) {
    call_store(gateway, arguments, "storeremove");
}

void forget(const client::Options& gateway, const std::string& node) {
    call_store(gateway, {.name = node}, "forget");
}

} // namespace trunkline::cli
