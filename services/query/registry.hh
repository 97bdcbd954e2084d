#pragma once

#include "gateway/state/saved_file.hh"
#include "services/query/running_query.hh"

#include <map>

namespace trunkline::gateway::query {

/// A gateway's queries, and the file that keeps them. After its construction it belongs to the
/// loop's thread. Its methods throw std::invalid_argument to refuse, and leave all as it was.
/// `rights` are the caller's, or null if no access rule binds it.
class QueryRegistry {
public:
    using Roster = std::vector<std::shared_ptr<const QueryFigures>>;
    using Added = std::function<void(const std::string& error)>;

    /// Starts the configured queries and the saved ones. Throws std::runtime_error.
    QueryRegistry(const Host& host, Loop& loop, std::function<void(Roster)> on_change);

    void set_queries_max(unsigned count) { queries_max_ = count; }

    CheckedQuery check(QueryDefinition definition) const;

    /// `added` is told when the query is subscribed and saved, or else why it is gone again.
    void add(CheckedQuery checked, Added added);

    /// It throws std::system_error too, if the file cannot be written.
    void remove(const std::string& tenant, const std::string& id, const Rights* rights);

    /// Publishes an event to a stream, on each topic where one of the tenant's queries reads it.
    void publish(const std::string& tenant, const std::string& stream, std::string_view event,
                 const Rights* rights);

    /// With no tenant, of all.
    Json list(const std::optional<std::string>& tenant, const Rights* rights) const;

private:
    using Key = std::pair<std::string, std::string>; // The tenant and the id.
    struct Entry {
        std::shared_ptr<RunningQuery> running;
        Added added; // Until it has started.

        const CheckedQuery& checked() const { return running->checked(); }
        bool is_configured() const { return !checked().definition.origin.empty(); }
    };

    void restore(const Json& saved);
    void start(CheckedQuery checked, Added added);
    void settle(const Key& key, std::string error);
    void save(const Entry* without = nullptr) const;
    void announce() const;

    const Host& host_;
    Loop& loop_;
    const Config& config_ = host_.config; // Only the keys that do not reload.
    unsigned queries_max_ = config_.of<Settings>().queries_max;
    const std::string own_tenant_;
    const SavedFile file_;
    std::function<void(Roster)> on_change_;
    std::map<Key, Entry> entries_;
    Json dormant_ = Json::array(); // Saved, but unable to run with these settings.
};

} // namespace trunkline::gateway::query
