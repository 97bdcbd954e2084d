// The folders that the gateway writes to, and the addresses that it listens on.

#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"

#include <cstring>

namespace trunkline::checkup {

void judge_folders(const Facts& facts, Findings& findings) {
    const Check check{"folders", findings};
    for (const Folder& folder : facts.folders) {
        if (folder.error != 0) {
            check.fail("cannot write to " + folder.path + ", for " + folder.key + ": " +
                           std::strerror(folder.error),
                       folder.error == EROFS
                           ? set_key(facts.file, folder.key, "a place that the service may write")
                           : Commands{"sudo install -d -o " + std::to_string(facts.process.uid) +
                                      ' ' + shell_path(folder.path)});
        }
    }
    if (check.has_found_nothing()) {
        check.pass("they can be written");
    }
}

void judge_listeners(const Facts& facts, Findings& findings) {
    const Check check{"listeners", findings};
    for (const Listener& listener : facts.listeners) {
        if (listener.error == 0 || (listener.error == EADDRINUSE && facts.is_running)) {
            continue;
        }
        const Commands remedy =
            listener.error == EACCES
                ? set_in_service("ports", {"CapabilityBoundingSet=CAP_NET_BIND_SERVICE",
                                           "AmbientCapabilities=CAP_NET_BIND_SERVICE"})
            : listener.error == EADDRINUSE
                ? Commands{"sudo ss -ltnp sport = " + std::to_string(listener.address.port)}
                : Commands{"ip -brief address"};
        check.fail("cannot listen on " + listener.address.to_string() + ", for " + listener.key +
                       ": " + std::strerror(listener.error),
                   remedy);
    }
    if (check.has_found_nothing()) {
        check.pass(facts.is_running ? "a gateway is running, and may hold them" : "they are free");
    }
}

} // namespace trunkline::checkup
