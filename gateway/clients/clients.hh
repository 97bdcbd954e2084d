#pragma once

#include "ctrl/net/silence_watch.hh"
#include "ctrl/net/source_shares.hh"
#include "gateway/clients/service_keys.hh"
#include "gateway/clients/tenants.hh"
#include "gateway/session/client_session.hh"

namespace trunkline::gateway {

/// The data connections of all protocols. A module asks admit() whether a client may come in, and
/// then has start() make its session and give that to the least loaded worker.
class Clients {
public:
    /// All but the first may be null. They run on the control core.
    struct Protocol {
        std::function<std::shared_ptr<ClientSession>(ClientSession::Setup)> make_session;
        std::function<void(dataplane::TaskId, const std::shared_ptr<const Principal>&, Bytes)>
            on_control_record;
        std::function<void(const dataplane::Task&)> on_closed;

        /// For a drain. False while the module has work under way for the client.
        std::function<bool(dataplane::TaskId)> release;
    };

    explicit Clients(const Host& host)
        : host_(host), tenants_(host), by_worker_(host.config.workers) {}

    void set_authority(Tenants::Authority authority) {
        tenants_.set_authority(std::move(authority));
    }
    /// Whether access rules would bind such a client. Any thread may ask, with its own config.
    bool binds(const Principal& client, const Config& config) const {
        return tenants_.rights_of(client, config).has_value();
    }
    const auto& access_refusals() const { return tenants_.refusals(); }

    /// Those that let a client in now: cresco_service_key, and in its overlap the one before.
    std::vector<std::string> service_keys() const { return keys_.valid_at(Clock::now()); }

    Tenants::Admission admit(const ClientIdentity& client, wire::ConnectionRole role);

    /// `principal` is null for a client that is only to be told why not.
    void start(tls::Handover handover, std::shared_ptr<const Principal> principal,
               Admission admission, Protocol protocol);

    /// For a service's subscriptions, which count as their tenant's.
    std::shared_ptr<dataplane::SubscriptionQuota> subscription_quota(std::string_view tenant) {
        return tenants_.subscription_quota(std::string(tenant));
    }
    /// The worker that the next client goes to.
    unsigned next_worker() const {
        return std::ranges::min_element(by_worker_) - by_worker_.begin();
    }
    /// As start(), for a client within the process. It has no principal, and outlasts a drain.
    dataplane::Placement place() const;
    void start_local(std::shared_ptr<dataplane::Task> task,
                     std::function<void(std::string_view reason)> on_end);

    void on_control_record(dataplane::TaskId id, Bytes record);

    /// Who holds a data connection. Null for a task that is not a client's.
    std::shared_ptr<const Principal> principal_of(dataplane::TaskId id) const;
    /// Why access rules keep it from such a subscription, or nothing.
    std::string refusal_of(dataplane::TaskId id, const dataplane::Interest& interest) const;
    const std::vector<unsigned>& by_worker() const { return by_worker_; }

    /// Closes every data connection, and refuses new ones with this reason until it is empty again.
    void turn_away(const std::string& reason);

    /// After a reload. It closes the data connections whose certificate, CA or service key is out,
    /// and gives the others their new rights.
    void reconfigure();

    /// From now on, clients of every kind are refused.
    void begin_draining() { is_draining_ = true; }
    bool is_draining() const { return is_draining_; }

    /// Asks a client to leave. False if it is too early.
    bool drain(dataplane::TaskId id);

    /// The data connections that were let in.
    std::vector<dataplane::TaskId> admitted() const;

private:
    struct Client {
        std::shared_ptr<const Principal> principal;
        int socket; // Its session's, which a stuck worker cannot close.
        Protocol protocol;
        const ClientSession* session;
        std::vector<std::string> keys;                   // As in its Admission.
        std::shared_ptr<const dataplane::Rights> rights; // As its session was last told.
        std::unique_ptr<ctrl::SilenceWatch> silence_watch;
    };

    void assign(std::shared_ptr<dataplane::Task> task,
                std::function<void(const dataplane::Task&)> on_closed);
    void bound_unauthenticated();
    void update_rights(dataplane::TaskId id, Client& client);
    void expel_holders_of_old_keys();

    const Host& host_;
    Tenants tenants_;
    std::map<dataplane::TaskId, Client> clients_;
    std::map<dataplane::TaskId, const ClientSession*> unauthenticated_;
    ctrl::SourceShares unauthenticated_shares_;
    std::map<dataplane::TaskId, std::function<void(std::string_view)>> local_;
    ServiceKeys keys_{host_.config.cresco_service_key, host_.config.service_key_overlap};
    Timer overlap_end_{host_.control};
    std::string refusal_;
    bool is_draining_ = false;
    std::vector<unsigned> by_worker_;
};

} // namespace trunkline::gateway
