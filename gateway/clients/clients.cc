#include "gateway/clients/clients.hh"

#include "base/event/log.hh"
#include "gateway/session/reasons.hh"

#include <sys/socket.h>

namespace trunkline::gateway {

namespace command = dataplane::command;

std::shared_ptr<const Principal> Clients::principal_of(dataplane::TaskId id) const {
    const auto found = clients_.find(id);
    return found != clients_.end() ? found->second.principal : nullptr;
}

std::vector<dataplane::TaskId> Clients::admitted() const {
    std::vector<dataplane::TaskId> ids;
    for (const auto& [id, client] : clients_) {
        if (client.principal) {
            ids.push_back(id);
        }
    }
    return ids;
}

void Clients::turn_away(const std::string& reason) {
    if (std::exchange(refusal_, reason).empty() && !reason.empty()) {
        log::error(reason + "; closing the clients' data connections");
        for (const auto& [id, client] : clients_) {
            ::shutdown(client.socket, SHUT_RDWR);
        }
        for (const auto& [id, on_end] : std::exchange(local_, {})) {
            on_end(reason);
        }
    }
}

void Clients::reconfigure() {
    tenants_.reconfigure();
    for (const auto& [id, client] : clients_) {
        const std::string fault(
            client.principal ? host_.trust.fault_in(client.principal->cert_chain) : "");
        if (!fault.empty()) {
            log::warn("closing the client " + client.principal->name + ": " + fault);
            host_.dataplane.send_to_task(id, command::Close{fault});
        }
    }
}

Tenants::Admission Clients::admit(const ClientIdentity& client, wire::ConnectionRole role) {
    if (is_draining_) {
        return {.error = std::string(stopping_reason)};
    }
    if (role == wire::ConnectionRole::data && !refusal_.empty()) {
        return {.error = refusal_};
    }
    if (role == wire::ConnectionRole::data &&
        !host_.dataplane.memory(next_worker()).has_room_for_client()) {
        return {.error = "the gateway's connections have taken their share of worker_memory_bytes"};
    }
    return tenants_.admit(client, role);
}

dataplane::Placement Clients::place() const {
    return host_.dataplane.place(next_worker());
}

void Clients::start(tls::Handover handover, std::shared_ptr<const Principal> principal,
                    Admission admission, Protocol protocol) {
    const bool is_unauthenticated = admission.key || !principal;
    admission.access = principal ? principal->access : admission.access;
    admission.login_by =
        std::min(admission.login_by, Clock::now() + host_.config.handshake_timeout);

    const std::shared_ptr<ClientSession> session = std::exchange(protocol.make_session, nullptr)(
        {place(), std::move(handover), std::move(admission)});
    clients_.emplace(session->id(),
                     Client{std::move(principal), session->share_socket(), std::move(protocol)});
    assign(session, [this](const dataplane::Task& ended) {
        unauthenticated_.erase(ended.id());
        const Client client = std::move(clients_.extract(ended.id()).mapped());
        if (client.principal) {
            (ended.eviction() ? log::warn : log::debug)("closed the client " +
                                                        client.principal->name + ": " +
                                                        std::string(ended.close_reason()));
        }
        if (client.protocol.on_closed) {
            client.protocol.on_closed(ended);
        }
    });
    if (is_unauthenticated) {
        bound_unauthenticated();
        unauthenticated_.emplace(session->id(), session.get());
    }
}

// So that those who know no key cannot take the places of those who do.
void Clients::bound_unauthenticated() {
    constexpr unsigned allowed_min = 16;
    std::erase_if(unauthenticated_,
                  [](const auto& entry) { return entry.second->has_logged_in(); });
    if (unauthenticated_.size() > std::max(host_.config.clients_max / 4, allowed_min)) {
        host_.dataplane.send_to_task(unauthenticated_.extract(unauthenticated_.begin()).key(),
                                     command::Custom{ClientSession::CrowdOut{}});
    }
}

void Clients::start_local(std::shared_ptr<dataplane::Task> task,
                          std::function<void(std::string_view)> on_end) {
    local_.emplace(task->id(), std::move(on_end));
    assign(std::move(task), [this](const dataplane::Task& ended) {
        if (const auto client = local_.extract(ended.id())) {
            client.mapped()(ended.close_reason());
        }
    });
}

void Clients::assign(std::shared_ptr<dataplane::Task> task,
                     std::function<void(const dataplane::Task&)> on_closed) {
    ++by_worker_[task->worker()];
    host_.dataplane.adopt(std::move(task),
                          [this, closed = std::move(on_closed)](const dataplane::Task& ended) {
                              --by_worker_[ended.worker()];
                              closed(ended);
                          });
}

// It may be from a lane whose link has just closed.
void Clients::on_control_record(dataplane::TaskId id, Bytes record) {
    if (const auto found = clients_.find(id); found != clients_.end()) {
        found->second.protocol.on_control_record(id, found->second.principal, record);
    }
}

bool Clients::drain(dataplane::TaskId id) {
    const auto found = clients_.find(id);
    if (found != clients_.end() && found->second.protocol.release &&
        !found->second.protocol.release(id)) {
        return false;
    }
    host_.dataplane.send_to_task(id, command::Drain{});
    return true;
}

} // namespace trunkline::gateway
