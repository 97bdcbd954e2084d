#include "dataplane/match/wildcard_trie.hh"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace trunkline::dataplane {
namespace {

TEST(Wildcards, MatchAsActiveMQsDo) {
    for (const auto& [wildcard, name, is_match] :
         std::vector<std::tuple<std::string, std::string, bool>>{
             {"a.*", "a.b", true},
             {"a.*", "a", false},
             {"a.*", "a.b.c", false},
             {"a.>", "a", true},
             {"a.>", "a.b.c", true},
             {"a.>", "ab", false},
             {"*.b,c", "c", true},
             {">", "\1queue", false},
             {"\1>", "topic", false},
             {">", "tunnels.1.2", false},
             {">", "trunkline.file.x", false}}) {
        EXPECT_EQ(wire::matches(wildcard, name), is_match) << wildcard << " " << name;
    }
    for (const char* bad : {"a.>.b", "a*", "a,,b"}) {
        EXPECT_NE(wire::wildcard_error(bad), "") << bad;
    }
}

std::string random_name(std::mt19937& random, std::string_view segments) {
    std::string name(1, segments[random() % segments.size()]);
    while (name.back() != '>' && random() % 3 != 0) {
        name.append(".").push_back(segments[random() % segments.size()]);
    }
    return name;
}

TEST(Wildcards, TheTrieFindsWhatMatchesAndSharesADigestWithIt) {
    std::mt19937 random(1);
    WildcardTrie trie;
    std::set<std::pair<TenantId, std::string>> held;
    for (int step = 0; step < 3000; ++step) {
        const TenantId tenant = random() % 2;
        std::string wildcard = random_name(random, "ab*>");
        wildcard += random() % 4 == 0 ? "," + random_name(random, "ab*>") : "";
        auto topic = std::make_shared<WildcardTrie::Topic>();
        topic->tenant = tenant;
        topic->name = wildcard;
        const bool is_new =
            held.emplace(tenant, wildcard).second || !held.erase({tenant, wildcard});
        trie.set(tenant, wildcard, is_new ? topic : nullptr);

        const std::string name = random_name(random, "abc");
        std::set<std::string> expected;
        for (const auto& [owner, one] : held) {
            if (owner == tenant && wire::matches(one, name)) {
                expected.insert(one);
                bool is_told = false;
                wire::for_each_digest_for(one, 0, [&](std::uint64_t digest) {
                    is_told |= std::ranges::count(wire::digests_of(name), digest) > 0;
                });
                ASSERT_TRUE(is_told) << one << " " << name;
            }
        }
        std::set<std::string> found;
        trie.search(tenant, name, [&](const auto& one) { return found.emplace(one.name), true; });
        ASSERT_EQ(found, expected) << name;
    }
}

} // namespace
} // namespace trunkline::dataplane
