#pragma once

#include "base/text/json.hh"
#include "gateway/host.hh"
#include "store/store.hh"

namespace trunkline::proto {
class Call;
}

namespace trunkline::gateway {

class StoreThread;

/// What an operator sees of the store, and can do to it. It runs on the control core.
class StoreAdmin {
public:
    /// One for each durable subscription, and for each other holder that has frames.
    struct Holding {
        std::string_view kind;
        std::string name;
        std::string tenant;
        std::string topic;
        std::string selector;
        std::uint64_t frames = 0;
        std::uint64_t bytes = 0;
        std::uint64_t age_s = 0;
        bool is_full = false;
        bool is_present = false; // Its gateway is in reach, or it has a reader or a consumer.
    };
    struct View {
        storage::Summary totals;       // Without `held`.
        std::vector<Holding> holdings; // The largest first.
    };

    StoreAdmin(const Host& host, StoreThread& thread);

    void on_summary(const storage::Summary& summary);

    /// With a tenant, only what that may see; and with rights, only the names that they allow.
    View view(const std::optional<std::string>& only_tenant, const dataplane::Rights* rights,
              std::size_t count_max = SIZE_MAX) const;
    Reporter report(const std::optional<std::string>& only_tenant,
                    const dataplane::Rights* rights) const;
    void check_health(Health& health) const;
    std::string tenant_name_of(dataplane::TenantId id) const;

private:
    bool administers(const std::string& tenant) const;
    void list(const proto::Call& call, const Answered& done);
    void remove(const proto::Call& call, const Answered& done);
    void remove_durable(const proto::Call& call, const Answered& done);
    void forget(const proto::Call& call, const Answered& done);
    void log_losses();
    /// Asks the workers what their queues have in memory.
    void survey_queues(const std::function<void()>& done);
    void clear_queue(dataplane::TenantId tenant, const std::string& name, const Answered& done);

    const Host& host_;
    StoreThread& thread_;
    storage::Summary summary_;
    std::vector<dataplane::QueueState> queues_;
    Timer next_survey_{host_.control};
    std::map<dataplane::TenantId, std::string> tenant_names_;
    std::map<std::string_view, std::uint64_t> logged_losses_;
    Timer next_loss_log_{host_.control};
};

Json json_of(const StoreAdmin::View& view);

} // namespace trunkline::gateway
