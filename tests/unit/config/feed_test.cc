#include "services/feed/settings.hh"
#include "tests/unit/config/loading.hh"

#include <gmock/gmock.h>

namespace trunkline::gateway::test {
namespace {

using namespace feed;
using Path = FeedConfig::Path;

Sources with_ports(std::vector<std::string> defines) {
    defines.insert(defines.end(), {"dpdk_device=net_memif0", "dpdk_address=10.0.0.1/24",
                                   "feed_dpdk_device=net_memif1", "feed_dpdk_address=10.1.0.1/24"});
    return {.defines = std::move(defines)};
}

TEST(Feeds, ListenOnLoopbackWhateverBindAddressSays) {
    const auto feeds =
        feeds_of(load({.defines = {"bind_address=0.0.0.0", "feeds_in=ticks listen=5000"}}).config);
    ASSERT_EQ(feeds.size(), 1U);
    EXPECT_EQ(feeds[0].address.to_string(), "127.0.0.1:5000");
    EXPECT_EQ(feeds[0].topic, "ticks");
}

TEST(Feeds, ReadQuotesAndLooseSpacing) {
    const auto feeds =
        feeds_of(load({"[general]\r\nfeeds_out = a\tTO = [::1]:7 "
                       "selector=\"s IN ('x', 'y')\",b to=8 pattern='\\d' # why\r\n"})
                     .config);
    ASSERT_EQ(feeds.size(), 2U);
    EXPECT_EQ(feeds[0].address.to_string(), "[::1]:7");
    EXPECT_EQ(feeds[0].selector, "s IN ('x', 'y')");
    EXPECT_EQ(feeds[1].pattern, "\\d");
}

TEST(Feeds, TakeThePathOfTheirLocalAddress) {
    std::vector<Path> paths;
    for (const FeedConfig& feed :
         feeds_of(load(with_ports({"feeds_out=a to=10.1.0.2:7, b from=10.1.0.1 to=10.1.0.2:7",
                                   "feeds_in=a listen=10.0.0.1:7, b listen=10.1.0.1:32010"}))
                      .config)) {
        paths.push_back(feed.path);
    }
    EXPECT_THAT(paths, testing::ElementsAre(Path::kernel, Path::feeds_port, Path::lanes_port,
                                            Path::feeds_port));
}

TEST(Feeds, NameTheirMistakes) {
    std::string crowd = "feeds_out=f to=1";
    for (std::size_t i = 0; i < feeds_max; ++i) {
        crowd.append(", f").append(std::to_string(i)).append(" to=1");
    }
    const std::vector<std::pair<std::string, std::string>> cases{
        {"feeds_in=a", R"(-Dfeeds_in: feeds_in has a bad feed "a": needs listen=IP:port)"},
        {"feeds_in=listen=7", "needs a name first"},
        {"feeds_in=a listen=7,", "needs a name first"},
        {"feeds_in=a listen=7, topic=t", "commas go only between feeds"},
        {"feeds_in=a listen=7 b listen=8", "a comma between feeds"},
        {"feeds_in=a listen=0", R"(listen cannot be "0")"},
        {"feeds_in=a listen=localhost:7", "allowed: IP:port"},
        {"feeds_in=a listen=7 listen=8", "given twice"},
        {"feeds_in=a to=7", R"(no option "to"; there are listen, topic)"},
        {"feeds_in=a listen=7 topic='t", "closing quote"},
        {"feeds_in=a listen=7, a listen=8", "same name"},
        {"feeds_in=a listen=7, b listen=7", "same address"},
        {"feeds_in=a listen=239.1.1.1:7", "needs interface"},
        {"feeds_in=a listen=10.0.0.1:32010", "lanes use"},
        {"feeds_in=a listen=10.0.0.1:49152", "lanes use"},
        {"feeds_out=a to=0.0.0.0:7", "wildcard"},
        {"feeds_out=a to=255.255.255.255:7", "broadcast"},
        {"feeds_out=a to=7 from=[::1]", "same family"},
        {"feeds_out=a to=7 mac=02:00:00:00:00:01", "mac is for a DPDK port"},
        {"feeds_out=a from=10.1.0.1 to=239.1.1.1:7", "no multicast"},
        {"feeds_out=a from=10.1.0.1 to=10.1.0.1:7", "another host"},
        {"feeds_out=a from=10.1.0.1 to=10.2.0.1:7", "set feed_dpdk_router"},
        {"feed_dpdk_router=10.0.0.9", "feed_dpdk_address's network"},
        {crowd, "at most 64"},
    };
    for (const auto& [define, message] : cases) {
        EXPECT_THAT(refusal(with_ports({define})), testing::HasSubstr(message)) << define;
    }
    EXPECT_THAT(refusal({.defines = {"feeds_in=a listen=7", "feeds_out=a to=127.0.0.1:7"}}),
                testing::HasSubstr("would loop"));
}

} // namespace
} // namespace trunkline::gateway::test
