#include "dataplane/rights.hh"
#include "wire/wildcard.hh"

#include <fnmatch.h>
#include <gtest/gtest.h>

namespace trunkline::dataplane {
namespace {

std::vector<std::string> words_of(const std::vector<std::string>& letters, unsigned length_max,
                                  const std::string& joint) {
    std::vector<std::string> words = letters;
    for (std::size_t first = 0; --length_max > 0;) {
        for (const std::size_t end = words.size(); first < end; ++first) {
            for (const std::string& letter : letters) {
                words.push_back(std::string(words[first]).append(joint).append(letter));
            }
        }
    }
    return words;
}

TEST(Rights, AWildcardNeverWidensARight) {
    std::vector<std::string> wildcards = words_of({"a", "b", "*", ">"}, 3, ".");
    std::erase_if(wildcards, [](const auto& one) { return !wire::wildcard_error(one).empty(); });
    const std::vector<std::string> topics = words_of({"a", "b", "c"}, 4, ".");
    for (const std::string& granted : wildcards) {
        const Rights rights{.subscribe = {{.wildcard = granted}}};
        EXPECT_TRUE(rights.may_subscribe(0, granted));
        for (const std::string& wanted : wildcards) {
            const bool widens = std::ranges::any_of(topics, [&](const std::string& topic) {
                return wire::matches(wanted, topic) && !wire::matches(granted, topic);
            });
            // Every name has a first segment, so `*.>` is all that `>` is. It is still refused.
            if (widens || !(granted.starts_with("*.>") && wanted.starts_with('>'))) {
                EXPECT_EQ(rights.may_subscribe(0, wanted), !widens) << granted << " " << wanted;
            }
        }
    }
}

TEST(Rights, AGrantIsForOneTenantAndMayBeForOneKind) {
    const Rights rights{.publish = {{1, wire::Kind::queue, "jobs"}, {1, std::nullopt, "both"}}};
    EXPECT_TRUE(rights.may_publish(1, "\1jobs"));
    EXPECT_FALSE(rights.may_publish(1, "jobs"));
    EXPECT_FALSE(rights.may_publish(2, "\1jobs"));
    EXPECT_TRUE(rights.may_publish(1, "both") && rights.may_publish(1, "\1both"));
}

TEST(Rights, AGlobMatchesAsTheShellsDoes) {
    for (const std::string& pattern : words_of({"a", "b", "*"}, 5, "")) {
        for (const std::string& text : words_of({"a", "b"}, 5, "")) {
            ASSERT_EQ(matches_glob(pattern, text), ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0)
                << pattern << " " << text;
        }
    }
}

} // namespace
} // namespace trunkline::dataplane
