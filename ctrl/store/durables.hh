#pragma once

#include "ctrl/mesh/directory.hh"
#include "ctrl/store/recollection.hh"

namespace trunkline::ctrl {

/// The durable subscriptions whose home this gateway is, who reads each, and the JMS client ids in
/// use. A subscription is an interest of its own, whether or not it has a reader. Its reader is a
/// `drop` subscription in LocalInterests too, by which it gets telemetry.
class Durables {
public:
    using Name = std::pair<dataplane::TenantId, std::string>;
    using Done = MeshOutput::StoreDone;

    struct Durable {
        dataplane::Interest interest;
        FilterRef filter;     // Null until it is compiled.
        std::uint32_t id = 0; // In the book, or 0.
        bool is_inherited = false;
        bool is_changing = false; // The store is at work on it.

        std::optional<dataplane::SubscriptionKey> reader;
        bool is_attached = false;
    };

    /// `on_change` says that the workers' table would differ.
    Durables(unsigned workers, LocalInterests& local, MeshOutput& output,
             std::function<void()> on_change);

    void restore(const std::vector<Recollection::Durable>& saved);
    /// For a service's own, before the start. It is made or replaced if need be.
    void declare(const std::string& name, const dataplane::Interest& interest);
    /// It ends its reader's subscription too.
    void remove(const Name& name, const Done& done);

    /// A reader has been accepted by LocalInterests.
    void open(dataplane::SubscriptionKey key);
    /// For the purposes that are no subscriptions.
    void request(unsigned worker, const dataplane::notice::Subscribed& request, const Name& name,
                 std::string_view token);
    void on_unsubscribed(dataplane::SubscriptionKey key);
    void on_summary(const storage::Summary& summary);

    /// Null if that client reads none.
    const Durable* read_by(dataplane::SubscriptionKey key) const;
    bool is_in_force(dataplane::SubscriptionKey reader) const;
    const std::map<Name, std::shared_ptr<Durable>>& all() const { return durables_; }
    const std::set<Name>& full() const { return full_; }

    /// True once all that were there at the start are in force.
    bool is_ready();
    /// Null until then. `own` has the interests as the mesh has been told them.
    std::shared_ptr<const dataplane::Durables> table(const RemoteInterests& own);

private:
    struct ClientId {
        dataplane::SubscriptionKey key;
        unsigned worker;
        std::uint32_t number;
        std::string token;
    };

    Durable& add(const Name& name, const dataplane::Interest& interest);
    void compile(const Name& name);
    void enter(Durable& durable, const FilterRef& filter);
    void erase(const Name& name);
    void create(const Name& name, const dataplane::Interest& interest, const Done& done);
    std::string_view fault_in(const Name& name, const dataplane::Interest& interest) const;
    void attach(const Name& name, dataplane::SubscriptionKey key);
    void dismiss(dataplane::SubscriptionKey key, const std::string& reason);
    void note_change();

    LocalInterests& local_;
    MeshOutput& output_;
    std::function<void()> on_change_;
    InterestBook book_;
    const FilterRef takes_all_ = dataplane::selector::Filter::compile("").filter;
    std::map<Name, std::shared_ptr<Durable>> durables_;
    std::map<dataplane::SubscriptionKey, Name> readers_;
    std::set<Name> full_;
    std::map<Name, ClientId> client_ids_;
    std::map<dataplane::SubscriptionKey, std::optional<Name>> requests_; // With the id it holds.
    std::shared_ptr<const dataplane::Durables> table_;
    std::uint32_t last_id_ = 0;
    bool is_ready_ = false;
};

} // namespace trunkline::ctrl
