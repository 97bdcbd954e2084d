#pragma once

#include "ctrl/net/handshake_queue.hh"
#include "gateway/clients/tenants.hh"
#include "wire/ring_file.hh"

#include <map>

namespace trunkline::edge {
struct Handover;
}

namespace trunkline::ctrl {

/// Seats the data connections of all protocols on the workers. It lets native clients in itself, on
/// the local socket and over TLS; their control connections stay on the control core.
class Clients {
public:
    struct Handlers {
        std::function<void(const std::shared_ptr<Connection>&, std::shared_ptr<const Principal>)>
            on_control;
        std::function<void(dataplane::TaskId)> on_data_closed;
    };

    Clients(const Host& host, const std::string& socket_path, Tenants& tenants, Handlers handlers);

    Tenants::Admission admit(const ClientIdentity& client, wire::ConnectionRole role);

    /// What a task is built with, for the least loaded worker.
    struct Place {
        dataplane::Pipeline& pipeline;
        dataplane::TaskId id;
        nic::uring::IoUring& ring;
    };
    Place find_place() const;

    /// `socket` is the task's. `principal` is null for a client that is only to be told why not.
    void seat(std::shared_ptr<dataplane::Task> task, int socket,
              std::shared_ptr<const Principal> principal,
              std::function<void(const dataplane::Task&)> on_retired = {});

    /// The same for a connection in the library's protocol. A query has no principal, since it has
    /// limits of its own and outlasts a drain.
    void seat_native(edge::Handover handover, std::optional<wire::RingFile> rings,
                     const dataplane::Access& access, std::shared_ptr<const Principal> principal);

    /// Who holds a data connection. Null for a task that is not a client's.
    std::shared_ptr<const Principal> principal_of(dataplane::TaskId id) const;
    const std::vector<unsigned>& by_worker() const { return by_worker_; }

    /// Closes every data connection, and refuses new ones with this reason until it is empty again.
    void turn_away(const std::string& reason);

    /// Closes the data connections whose certificate or CA a reload has put out.
    void close_distrusted();

    /// From now on, clients of every kind are refused.
    void begin_draining() { is_draining_ = true; }
    bool is_draining() const { return is_draining_; }

    /// The data connections that were let in.
    std::vector<dataplane::TaskId> admitted() const;

private:
    struct Seated {
        std::shared_ptr<const Principal> principal;
        Descriptor socket; // A duplicate, since a stuck worker cannot close its own.
    };

    void accept(Socket socket, const tls::Context* context);
    void welcome(const std::shared_ptr<Connection>& connection, wire::ConnectionRole role,
                 bool wants_rings);
    std::optional<wire::RingFile> offer_rings(const Connection& connection) const;

    const Host& host_;
    Tenants& tenants_;
    Handlers handlers_;
    HandshakeQueue handshakes_;
    Acceptor local_;
    std::optional<Acceptor> remote_;
    std::map<dataplane::TaskId, Seated> seated_;
    std::string refusal_;
    bool is_draining_ = false;
    std::vector<unsigned> by_worker_;
};

} // namespace trunkline::ctrl
