#include "dataplane/match/wildcard_trie.hh"

namespace trunkline::dataplane {

const WildcardTrie::Node* WildcardTrie::find(Path path) const {
    const Bucket* const bucket = buckets_[path % buckets_.size()].get();
    if (bucket == nullptr) {
        return nullptr;
    }
    const auto found = std::ranges::lower_bound(*bucket, path, {}, &Node::path);
    return found != bucket->end() && found->path == path ? &*found : nullptr;
}

// The trie that this one is a copy of still lives, so a bucket with one owner is this one's alone.
void WildcardTrie::change(Path path, const auto& edit) {
    std::shared_ptr<Bucket>& bucket = buckets_[path % buckets_.size()];
    if (bucket.use_count() != 1) {
        bucket = std::make_shared<Bucket>(bucket ? *bucket : Bucket());
    }
    auto node = std::ranges::lower_bound(*bucket, path, {}, &Node::path);
    if (node == bucket->end() || node->path != path) {
        node = bucket->insert(node, {path});
    }
    edit(*node);
    if (node->uses == 0 && node->topics.empty()) {
        bucket->erase(node);
    }
}

void WildcardTrie::count(Path root, std::string_view alternative, int more) {
    Path path = root;
    std::string_view segment;
    for (wire::Parts segments(alternative, '.'); segments.has_more() && segment != ">";) {
        segment = segments.next();
        change(path, [&](Node& node) {
            node.uses += more;
            node.stars += segment == "*" ? more : 0;
            node.tails += segment == ">" ? more : 0;
        });
        path = child_of(path, segment);
    }
    count_ += more;
}

void WildcardTrie::set(TenantId tenant, std::string_view wildcard,
                       const std::shared_ptr<const Topic>& topic) {
    const Path root = root_of(tenant, wildcard);
    for (wire::Parts alternatives(wire::bare(wildcard), ','); alternatives.has_more();) {
        const std::string_view alternative = alternatives.next();
        Path leaf = root;
        std::string_view segment;
        for (wire::Parts segments(alternative, '.'); segments.has_more() && segment != ">";) {
            leaf = child_of(leaf, segment = segments.next());
        }
        int more = topic ? 1 : 0;
        change(leaf, [&](Node& node) {
            more -= static_cast<int>(std::erase_if(node.topics, [&](const auto& known) {
                return known->tenant == tenant && known->name == wildcard;
            }));
            if (topic) {
                node.topics.push_back(topic);
            }
        });
        if (more != 0) {
            count(root, alternative, more);
        }
    }
}

} // namespace trunkline::dataplane
