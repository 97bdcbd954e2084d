#include "services/tunnel/dialler.hh"

#include <gtest/gtest.h>

namespace trunkline::gateway::tunnel {
namespace {

/// Those of `resolved` that would be dialled.
std::string dialled(const char* rules, const HostPort& target,
                    std::initializer_list<const char*> resolved) {
    std::vector<IpAddress> addresses;
    for (const char* text : resolved) {
        addresses.push_back(IpAddress::parse(text).value());
    }
    std::string list;
    for (const IpAddress& address :
         allowed_addresses(syntax::tunnel_rules().parse(rules).value(), target, addresses)) {
        list.append(list.empty() ? "" : " ").append(address.to_string());
    }
    return list;
}

TEST(TunnelAllow, GoesByTheAddressThatANameResolvesTo) {
    const char* rules = "192.0.2.0/24:*, [2001:db8::]/32:443, 198.51.100.7:22";
    const auto all = {"127.0.0.1", "::ffff:192.0.2.9", "2001:db8::1", "198.51.100.7", "::1"};
    EXPECT_EQ(dialled(rules, {"a.example", 443}, all), "192.0.2.9 2001:db8::1");
    EXPECT_EQ(dialled(rules, {"a.example", 22}, all), "192.0.2.9 198.51.100.7");
    EXPECT_EQ(dialled("[::]/0:*", {"a.example", 22}, {"::ffff:127.0.0.1", "::"}), "");
    EXPECT_EQ(dialled("0.0.0.0/0:*", {"0.0.0.0", 22}, {"0.0.0.0"}), "");
}

TEST(TunnelAllow, ANameAllowsOnlyItself) {
    EXPECT_EQ(dialled("DB.example:5432", {"db.example", 5432}, {"192.0.2.1"}), "192.0.2.1");
    EXPECT_EQ(dialled("db.example:5432", {"db.example", 22}, {"192.0.2.1"}), "");
    EXPECT_EQ(dialled("db.example:5432", {"x.db.example", 5432}, {"192.0.2.1"}), "");
}

TEST(TunnelAllow, RefusesWhatCouldBeMisread) {
    for (const char* rules : {"db.example", "22", "*", "*:22", "db.example:0", "192.0.2.1/24:22",
                              "db.example/8:22", "::1:22", "192.0.2.1:22,", ":22"}) {
        EXPECT_FALSE(syntax::tunnel_rules().parse(rules)) << rules;
    }
}

TEST(TunnelsKey, HasFourWordsForEach) {
    const std::vector<TunnelSpec> expected{{"db", {"", 5432}, "east_gw", {"db.example", 1}},
                                           {"b", {"::1", 80}, "e_g_w", {"2001:db8::1", 2}}};
    EXPECT_EQ(
        syntax::tunnels().parse("db 5432  east_gw db.example:1,b [::1]:80\te_g_w [2001:db8::1]:2"),
        expected);
    for (const char* value : {"db 5432 east_gw", "db 0 east_gw h:1", "db name:1 east_gw h:1",
                              "db 1 east h:1", "db 1 east_gw h", "d/b 1 east_gw h:1"}) {
        EXPECT_FALSE(syntax::tunnels().parse(value)) << value;
    }
    EXPECT_THROW(load_config({}, {"tunnels=a 1 e_g h:1, a 2 e_g h:1"}, nullptr), ConfigError);
}

} // namespace
} // namespace trunkline::gateway::tunnel
