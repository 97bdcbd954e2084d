// Input: a digit that chooses one of the texts that an operator or the host gives, and then that.

#include "cli/doctor/survey.hh"
#include "cli/verbs/property_flag.hh"
#include "gateway/config/cores.hh"
#include "gateway/config/keys.hh"
#include "gateway/config/syntax.hh"
#include "services/feed/settings.hh"
#include "tests/fuzz/scratch_folder.hh"
#include "tests/unit/config/loading.hh"

#include <boost/algorithm/string/replace.hpp>

namespace trunkline::fuzz {
namespace {

std::optional<gateway::Config> config_from(gateway::test::Sources sources) {
    try {
        gateway::Config loaded = gateway::test::load(std::move(sources)).config;
        require(gateway::feed::feeds_of(loaded).size() <= 2 * gateway::feed::feeds_max);
        return loaded;
    } catch (const gateway::ConfigError& error) {
        require(!std::string_view(error.what()).empty());
        return std::nullopt;
    }
}

/// An editor that adds a byte-order mark and carriage returns does not change the meaning.
bool read_config_file(std::string_view text) {
    const std::optional<gateway::Config> plain = config_from({std::string(text)});
    if (plain && text.find('\r') == text.npos && !text.starts_with('\xef')) {
        const std::string edited = boost::replace_all_copy(std::string(text), "\n", " \r\n");
        require(config_from({"\xef\xbb\xbf" + edited}) == plain);
    }
    return plain.has_value();
}

bool read_defines(std::string_view lines) {
    gateway::test::Sources sources;
    while (!lines.empty()) {
        const std::string_view line = take_until(lines, '\n');
        (line.starts_with("CRESCO_") ? sources.environment : sources.defines).emplace_back(line);
    }
    return config_from(sources).has_value();
}

/// Every kind of value at once, without the cost of a whole configuration.
bool read_value(std::string_view text) {
    static const auto one_key_of_each_kind = [] {
        std::map<std::string, const gateway::Key*> keys;
        for (const gateway::Key& key : gateway::config_keys()) {
            std::string kind = key.allowed;
            std::erase_if(kind, [](unsigned char c) { return std::isdigit(c) != 0; });
            keys.emplace(kind, &key);
        }
        return keys;
    }();
    gateway::Config values;
    for (const auto& [kind, key] : one_key_of_each_kind) {
        key->assign(values, text);
    }
    if (const auto& address = values.global_controller_host) {
        require(gateway::syntax::host_port(0).parse(address->to_string()) == address);
    }
    if (const auto ip = IpAddress::parse(text)) {
        require(IpAddress::parse(ip->to_string()) == ip);
    }
    if (const std::vector<unsigned>& cores = values.worker_cores; !cores.empty()) {
        require(std::ranges::max(cores) <= core_max);
    }
    require(!tls::region_error(text).empty() || tls::agent_error(text).empty());
    require(!tls::tenant_error(text).empty() || tls::region_error(text).empty());
    return values != gateway::Config{};
}

bool read_device_name(std::string_view text) {
    std::string once;
    try {
        once = nic::dpdk::DeviceName(text).text();
    } catch (const std::runtime_error&) {
        return false;
    }
    require(nic::dpdk::DeviceName(once).kind() == nic::dpdk::DeviceName(text).kind());
    return true;
}

bool read_property_flag(std::string_view text) {
    try {
        const client::Property property = cli::parse_property(text);
        require(!property.name.empty() && text.starts_with(property.name));
        return true;
    } catch (const std::invalid_argument&) {
        return false;
    }
}

/// The doctor must report on a host whatever its files hold. The first line is a folder's number.
bool read_system_files(std::string_view text) {
    static const ScratchFolder root;
    std::string number(take_until(text, '\n').substr(0, 30));
    std::erase_if(number, [](unsigned char c) { return std::isalnum(c) == 0; });
    const std::filesystem::path node =
        root.write("sys/devices/system/node/node" + number + "/cpulist", text).parent_path();
    for (const char* file : {"proc/cpuinfo", "sys/bus/pci/devices/0000:3b:00.0/numa_node",
                             "sys/bus/pci/devices/0000:3b:00.0/vendor"}) {
        root.write(file, text);
    }
    const checkup::Machine machine = checkup::survey_machine(root.path());
    std::filesystem::remove_all(node);
    return checkup::survey_port(root.path(), {.device = "3B:00.0"}).node &&
           !machine.cores_of_node.empty();
}

} // namespace

bool config(std::string_view input) {
    constexpr std::array texts{read_config_file, read_defines,       read_value,
                               read_device_name, read_property_flag, read_system_files};
    const auto read = texts[take_digit(input, texts.size())];
    return read(text_of(alone(input)));
}

} // namespace trunkline::fuzz
