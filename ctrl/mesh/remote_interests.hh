#pragma once

#include "ctrl/mesh/interest_book.hh"
#include "ctrl/mesh/temporaries.hh"

namespace trunkline::ctrl {

/// What one gateway's subscribers want. It errs towards sending, since that gateway filters again:
/// a filter passes all until it is compiled, and so does one that we cannot parse.
class RemoteInterests {
public:
    struct Entry {
        std::uint64_t version;
        std::uint32_t id = 0; // 0 if it is not in the book.
        FilterRef filter;
        bool is_unparsed = false;
    };
    using Entries = std::map<dataplane::Interest, std::shared_ptr<Entry>>;

    RemoteInterests(unsigned workers, MeshOutput& output, Temporaries& temporaries,
                    std::function<void()> on_change)
        : output_(output), temporaries_(temporaries), on_change_(std::move(on_change)),
          book_(InterestBook::Manner::generous, workers, output, on_change_) {}
    ~RemoteInterests();

    /// Each returns whether anything changed. Unless `is_for_us`, it is only kept to pass on.
    bool add(const dataplane::Interest& interest, bool is_for_us, std::uint64_t version);
    bool remove(const dataplane::Interest& interest);

    std::vector<dataplane::Interest> all() const;
    const Entries& entries() const { return entries_; }
    /// The version that added it, or 0.
    std::uint64_t version_of(const dataplane::Interest& interest) const;
    bool has_consumers() const { return book_.has_consumers(); }
    bool has_durables() const { return durables_ > 0; }
    /// The last version that added a durable one for us, or 0.
    std::uint64_t durables_version() const { return durables_version_; }
    /// The newest version up to `latest` whose selectors have all been parsed.
    std::uint64_t parsed_version(std::uint64_t latest) const {
        return unparsed_.empty() ? latest : *unparsed_.begin() - 1;
    }

    /// The interest with that digest and its filter, if it is for us and is matched exactly.
    std::pair<const dataplane::Interest*, FilterRef> find(dataplane::TenantId tenant,
                                                          std::uint64_t digest) const;

    /// Of them all, as they are sent.
    std::size_t bytes() const { return bytes_; }
    static std::size_t bytes_of(const dataplane::Interest& interest);

    std::shared_ptr<const dataplane::InterestSet> snapshot() { return book_.snapshot(); }

private:
    void on_compiled(const dataplane::Interest& interest, Entry& entry, FilterRef filter);
    void note_parsed(Entry& entry);

    MeshOutput& output_;
    Temporaries& temporaries_;
    std::function<void()> on_change_;
    InterestBook book_;
    Entries entries_;
    std::map<std::pair<dataplane::TenantId, std::uint64_t>, Entries::const_iterator> by_digest_;
    std::multiset<std::uint64_t> unparsed_; // The versions of those with a selector alone.
    std::uint64_t durables_version_ = 0;
    std::size_t durables_ = 0;
    std::uint32_t last_id_ = 0;
    std::size_t bytes_ = 0;
};

} // namespace trunkline::ctrl
