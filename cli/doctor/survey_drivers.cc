// Which of DPDK's installed drivers is for a device.

#include "cli/doctor/survey.hh"
#include "nic/dpdk/drivers.hh"

#include <nlohmann/json.hpp>

#include <fstream>

namespace trunkline::checkup {
namespace {

bool is_driver_of(const Port& port, const nlohmann::json& driver) {
    if (port.device.kind() == nic::dpdk::DeviceKind::pci) {
        const auto ids = driver.value("pci_ids", std::vector<std::vector<unsigned>>());
        return std::ranges::any_of(ids, [&](const std::vector<unsigned>& id) {
            return id.size() >= 2 && id[0] == port.nic->vendor && id[1] == port.nic->model;
        });
    }
    const std::string name = port.device.is_nic() ? "net_netvsc" : port.device.name();
    return name.starts_with(driver.value("name", "?"));
}

} // namespace

// Each library describes its drivers in strings of JSON, which dpdk-pmdinfo reads too.
std::string dpdk_driver_of(const std::filesystem::path& root, const Port& port) {
    constexpr std::string_view marker = "PMD_INFO_STRING= ";
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(
             root / nic::dpdk::driver_folder().substr(1), ignored)) {
        if (entry.is_symlink() || !entry.path().filename().string().starts_with("librte_net_")) {
            continue;
        }
        std::ifstream library(entry.path());
        for (std::string text; std::getline(library, text, '\0');) {
            if (const std::size_t at = text.find(marker); at != std::string::npos) {
                const auto driver =
                    nlohmann::json::parse(text.substr(at + marker.size()), nullptr, false);
                if (driver.is_object() && is_driver_of(port, driver)) {
                    return driver.value("name", "");
                }
            }
        }
    }
    return {};
}

} // namespace trunkline::checkup
