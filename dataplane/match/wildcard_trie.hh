#pragma once

#include "dataplane/match/interest.hh"

namespace trunkline::dataplane {

/// The wildcards of an InterestSet. A node is found by the hash of its path, so a step costs the
/// same however many children there are. Workers only search; the control core changes a copy,
/// which shares all the buckets that it leaves alone.
class WildcardTrie {
public:
    using Topic = InterestSet::Topic;

    bool empty() const { return count_ == 0; }
    /// Adds, replaces or, for null, removes the topic of that name.
    void set(TenantId tenant, std::string_view wildcard, const std::shared_ptr<const Topic>& topic);

    /// Calls `visit(topic)` for each alternative that matches, until that returns false. Returns
    /// how many nodes it looked for.
    std::size_t search(TenantId tenant, std::string_view name, auto visit) const {
        // Each step leaves at most one other branch for later.
        boost::container::static_vector<std::pair<Path, wire::Parts>, wire::topic_bytes_max + 3>
            branches{{root_of(tenant, name), {wire::bare(name), '.'}}};
        bool goes_on = true;
        // Two paths can share a hash, so each find is checked.
        const auto report = [&](const Node* node) {
            for (std::size_t i = 0; goes_on && node != nullptr && i < node->topics.size(); ++i) {
                const Topic& topic = *node->topics[i];
                goes_on =
                    topic.tenant != tenant || !wire::matches(topic.name, name) || visit(topic);
            }
        };
        std::size_t looks = 0;
        for (; goes_on && !branches.empty(); ++looks) {
            auto [path, rest] = branches.back();
            branches.pop_back();
            const Node* const node = find(path);
            if (node == nullptr) {
                continue;
            }
            report(node->tails > 0 ? find(child_of(path, ">")) : nullptr);
            if (!rest.has_more()) {
                report(node);
                continue;
            }
            const Path literal = child_of(path, rest.next());
            branches.emplace_back(literal, rest);
            if (node->stars > 0) {
                branches.emplace_back(child_of(path, "*"), rest);
            }
        }
        return looks;
    }

private:
    using Path = std::uint64_t;

    struct Node {
        Path path;
        // Of the alternatives that come this way: all, and those that go on with `*` and with `>`.
        int uses = 0;
        int stars = 0;
        int tails = 0;
        std::vector<std::shared_ptr<const Topic>> topics{}; // Whose alternatives end here.
    };
    using Bucket = std::vector<Node>; // By path.

    static Path root_of(TenantId tenant, std::string_view name) {
        return mix(tenant, static_cast<std::uint64_t>(wire::kind_of(name)) + 1);
    }
    static Path child_of(Path parent, std::string_view segment) { return hash_of(segment, parent); }

    const Node* find(Path path) const;
    void change(Path path, const auto& edit);
    void count(Path root, std::string_view alternative, int more);

    std::array<std::shared_ptr<Bucket>, 512> buckets_;
    int count_ = 0;
};

} // namespace trunkline::dataplane
