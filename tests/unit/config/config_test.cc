#include "base/text/words.hh"
#include "gateway/config/cores.hh"
#include "gateway/config/keys.hh"
#include "tests/unit/config/loading.hh"

#include <gmock/gmock.h>

#include <cstdlib>
#include <sstream>

namespace trunkline::gateway::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

Config with_tls(std::vector<std::string> defines) {
    defines.insert(defines.end(), {"tls_ca=ca.pem", "tls_cert=a.pem", "tls_key=a.key"});
    return load({.defines = defines}).config;
}

std::string manual() {
    const char* path = std::getenv("CONFIGURATION_MD");
    std::ostringstream content;
    content << std::ifstream(path != nullptr ? path : "docs/configuration.md").rdbuf();
    return content.str();
}

TEST(Config, NeedsNoSource) {
    const auto [config, warnings] = load_config({}, {}, nullptr);
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(config.broker_bind_address, "127.0.0.1");
    EXPECT_EQ(config.broker_port, 32010);
    EXPECT_EQ(config.worker_memory_bytes, 768U << 20);
    EXPECT_EQ(config.unreachable_after, 2s);
    EXPECT_EQ(config.dataplane_session_wait, 30s);
    EXPECT_EQ(config.dpdk_huge_pages, std::nullopt);
    EXPECT_GE(config.workers, 1U);
    EXPECT_EQ(config.worker_cores.size(), config.workers);
}

TEST(Config, EveryDefaultIsAllowed) {
    for (const Key& key : config_keys()) {
        Config config;
        EXPECT_TRUE(key.default_value.empty() || key.assign(config, key.default_value)) << key.name;
    }
}

TEST(Config, ManualListsTheSameKeysDefaultsRangesAndReloads) {
    std::vector<std::string> documented;
    const std::string page = manual();
    for (const std::string_view line : text::split(page, "\n")) {
        if (line.starts_with("| `")) {
            const auto cells = text::split(line, "|");
            const std::string_view fixed_default = cells.at(2).starts_with('`') ? cells[2] : "``";
            documented.push_back(std::string(cells[1])
                                     .append(fixed_default)
                                     .append(cells.at(3))
                                     .append(line.ends_with("| yes |") ? ", reloads" : ""));
        }
    }
    std::vector<std::string> known;
    for (const Key& key : config_keys()) {
        known.push_back('`' + std::string(key.name) + "``" + std::string(key.default_value) + '`' +
                        key.allowed + (key.reloads() ? ", reloads" : ""));
    }
    EXPECT_THAT(documented, testing::UnorderedElementsAreArray(known));
}

TEST(Config, ManualsExampleLoads) {
    const std::string page = manual();
    const std::size_t start = page.find("[general]\n");
    const auto [config, warnings] = load({page.substr(start, page.find("```", start) - start)});
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(config.discovery_secret_global, "correct horse #7");
    EXPECT_EQ(config.flow_window_bytes, 128U << 20);
    EXPECT_EQ(config.admin_bind_address, "127.0.0.1");
    EXPECT_EQ(config.client_bind_address, "0.0.0.0");
}

TEST(Config, DefineBeatsEnvironmentBeatsFile) {
    const auto [config, warnings] =
        load({"[general]\nbroker_port=1\nadmin_port=1\nclients_max=1\nstate_dir=/run/a",
              {"broker_port=3", "state_dir="},
              {"CRESCO_broker_port=2", "CRESCO_ADMIN_PORT=2", "clients_max=2"}});
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(config.broker_port, 3);
    EXPECT_EQ(config.admin_port, 2);
    EXPECT_EQ(config.clients_max, 1U);
    EXPECT_EQ(config.state_dir, "");
}

TEST(Config, ErrorNamesOriginKeyAndRange) {
    const std::string problem = R"(: dpdk_mtu cannot be "9216"; allowed: 1280 to 9000)";
    EXPECT_THAT(refusal({"[general]\r\n\r\ndpdk_mtu=9216", {"dpdk_mtu=1500"}}),
                AllOf(StartsWith("/proc/self/fd/"), testing::EndsWith(":3" + problem)));
    EXPECT_EQ(refusal({.defines = {"dpdk_mtu=9216"}}), "-Ddpdk_mtu" + problem);
    EXPECT_EQ(refusal({.environment = {"CRESCO_dpdk_mtu=9216"}}),
              "environment variable CRESCO_dpdk_mtu" + problem);
    EXPECT_THAT(refusal({.defines = {"dpdk_mtu=1\n2"}}), HasSubstr(R"("1\x0a2")"));
    EXPECT_EQ(refusal({.defines = {"is_global"}}), "-Dis_global: expected -Dkey=value");
}

TEST(Config, RefusesBadValues) {
    const std::vector<std::pair<std::string, std::vector<std::string>>> cases{
        {"regionname", {"a_b", "a b", std::string(65, 'a')}},
        {"is_global", {"", "maybe"}},
        {"broker_port", {"", "-1", "65536", "80x", "0x50", "1,000", "18446744073709551696"}},
        {"flow_window_bytes", {"1023KiB", "2GiB", "32MB", "1.5MiB", "MiB", "17179869185GiB"}},
        {"link_timeout_ms", {"99", "3s"}},
        {"bind_address", {"localhost", "10.0.0", "127.0.0.1:80", "[127.0.0.1]"}},
        {"regional_peers", {"a,", "a b", "a:", "a:0", ":1", "::1", "[::1", "32010", "tcp://a:1"}},
        {"worker_cores", {"3-1", "1-", "1-2-3", "0 1", "0-4000000000"}},
        {"dpdk_device", {"eth0", "0000:3b:00"}},
        {"dpdk_address", {"10.0.0.1", "10.0.0.1/33", "0.0.0.0/8", "::1/24"}},
        {"dpdk_huge_pages", {"2"}},
    };
    for (const auto& [key, values] : cases) {
        for (const std::string& value : values) {
            const std::string define = std::string(key).append("=").append(value);
            EXPECT_THAT(refusal({.defines = {define}}), HasSubstr(key + " cannot be")) << define;
        }
    }
}

TEST(Config, ReadsSizesAndWords) {
    const Config config = with_tls({"worker_memory_bytes=64 gib", "flow_window_bytes=1048577",
                                    "subscriber_buffer_bytes=64KiB", "poll_mode=Busy",
                                    "log_level=WARN", "is_global= Yes "});
    EXPECT_EQ(config.worker_memory_bytes, 64ULL << 30);
    EXPECT_EQ(config.flow_window_bytes, 1048577U);
    EXPECT_EQ(config.subscriber_buffer_bytes, 65536U);
    EXPECT_EQ(config.poll_mode, PollMode::busy);
    EXPECT_EQ(config.log_level, "warn");
    EXPECT_TRUE(config.is_global);
}

TEST(Config, ReadsAddresses) {
    const Config config = with_tls({"regional_peers=east, 10.0.0.2:7 ,[2001:DB8::1]",
                                    "global_controller_host=[::1]:9", "bind_address=[::]"});
    EXPECT_THAT(config.regional_peers, ElementsAre(HostPort{"east", 32010}, HostPort{"10.0.0.2", 7},
                                                   HostPort{"2001:db8::1", 32010}));
    EXPECT_EQ(config.regional_peers.at(0).to_string(), "east:32010");
    EXPECT_EQ(config.global_controller_host.value().to_string(), "[::1]:9");
    EXPECT_EQ(config.admin_bind_address, "::");
}

TEST(Config, ReadsDpdkPort) {
    const Config config = with_tls(
        {"dpdk_device=net_memif0,role=server", "dpdk_address=10.1.2.3/23", "dpdk_router=10.1.3.254",
         "dpdk_huge_pages=false", "dpdk_eal_args=-n  4\t--iova-mode=va"});
    EXPECT_EQ(config.dpdk_device, "net_memif0,role=server");
    EXPECT_EQ(config.dpdk_ip.to_string(), "10.1.2.3");
    EXPECT_EQ(config.dpdk_prefix_length, 23);
    EXPECT_EQ(config.dpdk_router.to_string(), "10.1.3.254");
    EXPECT_EQ(config.dpdk_huge_pages, std::optional(false));
    EXPECT_THAT(config.dpdk_eal_args, ElementsAre("-n", "4", "--iova-mode=va"));
}

TEST(Config, TakesARouterOutsideTheNetworkOnlyWhereThatIsUsual) {
    EXPECT_EQ(with_tls({"dpdk_address=10.1.2.3/32", "dpdk_router=10.1.0.1"}).dpdk_prefix_length,
              32);
    EXPECT_EQ(with_tls({"dpdk_address=2001:DB8::3/64", "dpdk_router=fe80::1"}).dpdk_ip.to_string(),
              "2001:db8::3");
    for (const char* router : {"dpdk_router=10.1.2.1", "dpdk_router=2001:db8:1::1"}) {
        EXPECT_THAT(refusal({.defines = {"dpdk_address=2001:db8::3/64", router}}),
                    HasSubstr("dpdk_router must be"));
    }
}

TEST(Config, RefusesKeysThatDoNotFitTogether) {
    for (const char* define : {"regional_peers=a", "global_controller_host=a", "client_port=1"}) {
        EXPECT_THAT(refusal({.defines = {define}}), HasSubstr("needs tls_ca")) << define;
    }
    EXPECT_THAT(refusal({.defines = {"tls_ca=a", "tls_crt=b", "tls_key=c"}}),
                AllOf(HasSubstr("but tls_cert is not"), HasSubstr("unknown key tls_crt")));
    EXPECT_THAT(refusal({.defines = {"dpdk_device=0000:3B:00.1"}}),
                HasSubstr("needs dpdk_address"));
    for (const char* router : {"dpdk_router=10.1.3.1", "dpdk_router=10.1.2.3"}) {
        EXPECT_THAT(refusal({.defines = {"dpdk_address=10.1.2.3/24", router}}),
                    StartsWith("-Ddpdk_router: dpdk_router must be"));
    }
}

TEST(Config, ChecksCoresAgainstTheAffinityMask) {
    const unsigned core = allowed_cores().back();
    const std::string twice = "worker_cores=" + std::to_string(core) + ',' + std::to_string(core);
    const auto [config, warnings] =
        load({.defines = {twice, "control_core=" + std::to_string(core)}});
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(config.workers, 2U);
    EXPECT_THAT(config.worker_cores, ElementsAre(core, core));
    EXPECT_EQ(config.control_core, core);

    EXPECT_THAT(refusal({.defines = {twice, "workers=3"}}), HasSubstr("lists 2, and workers is 3"));
    EXPECT_THAT(refusal({.defines = {"worker_cores=0-64"}}), HasSubstr("lists 65"));
    for (const char* define : {"worker_cores=8190-8191", "control_core=8190"}) {
        EXPECT_THAT(refusal({.defines = {define}}), HasSubstr("8190, which this process may not"));
    }
}

TEST(Config, WarnsOfUnknownKeysWithTheNearest) {
    EXPECT_THAT(
        load({"[general]\nbroker_prot=1", {"worker=2"}, {"CRESCO_loglevel=debug"}}).warnings,
        ElementsAre(HasSubstr(":2: unknown key broker_prot is ignored; the nearest is broker_port"),
                    AllOf(HasSubstr("CRESCO_loglevel"), HasSubstr("nearest is log_level")),
                    AllOf(StartsWith("-Dworker:"), HasSubstr("nearest is workers"))));
}

TEST(Config, HintsOnlyAtAKeyThatIsASlipAway) {
    const auto warning = [](const std::string& key) {
        return load({.defines = {key + "=x"}}).warnings.at(0);
    };
    for (const auto& [typed, meant] : {std::pair{"link_timeout", "link_timeout_ms"},
                                       {"net-cost-routing", "net_cost_routing"},
                                       {"subscribers_bufer_bytes", "subscriber_buffer_bytes"},
                                       {"discovery_secret_gobal", "discovery_secret_global"}}) {
        EXPECT_THAT(warning(typed), testing::EndsWith(std::string("nearest is ") + meant));
    }
    for (const char* far : {"db_password", "stomp_host", "activemq_pw", "discovery_secret",
                            "discovery_secret_local", "discovery_secret_agnet", "ipv6"}) {
        EXPECT_THAT(warning(far), testing::EndsWith(std::string(far) + " is ignored"));
    }
}

TEST(Config, ReportsAKeyGivenTwoValues) {
    EXPECT_THAT(refusal({"[general]\nworkers=1\n[general]\nWorkers=2"}),
                AllOf(HasSubstr(":4: workers already has another value"), testing::EndsWith(":2")));
    EXPECT_THAT(refusal({.environment = {"CRESCO_workers=1", "CRESCO_WORKERS=2"}}),
                HasSubstr("already has another value"));
    EXPECT_THAT(load({"[general]\nis_global=true\nis_global=YES"}).warnings, IsEmpty());

    const auto [config, warnings] = load({.defines = {"workers=1", "workers=2"}});
    EXPECT_EQ(config.workers, 2U);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("given twice")));
}

TEST(Config, NeverShowsASecret) {
    const auto refused_discreetly = AllOf(Not("accepted"), Not(HasSubstr("hunter")));
    for (const char* rest : {" hunter2", " hunter2==", "=hunter\x01", "=\"hunter2", "=hunter #2",
                             "=hunter2\ndiscovery_secret_global=hunter3"}) {
        EXPECT_THAT(refusal({std::string("[general]\ndiscovery_secret_global") + rest}),
                    refused_discreetly);
    }
    EXPECT_THAT(refusal({.defines = {"discovery_secret_global:hunter2=="}}), refused_discreetly);
    EXPECT_THAT(load({.defines = {"discovery_secret=hunter2"}}).warnings,
                ElementsAre(Not(HasSubstr("hunter"))));
}

} // namespace
} // namespace trunkline::gateway::test
