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

std::string Clients::refusal_of(dataplane::TaskId id, const dataplane::Interest& interest) const {
    const auto client = principal_of(id);
    return refusal_to_subscribe(client ? client->access.rights.get() : nullptr, interest.tenant,
                                interest.topic);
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

void Clients::expel_holders_of_old_keys() {
    const auto is_old = [good = service_keys()](const std::string& key) {
        return std::ranges::count(good, key) == 0;
    };
    for (const auto& [id, client] : clients_) {
        if (!client.keys.empty() && client.session->has_logged_in()
                ? is_old(client.keys[client.session->key_given()])
                : std::ranges::any_of(client.keys, is_old)) {
            host_.dataplane.send_to_task(
                id, command::Custom{ClientSession::Expel{"cresco_service_key has been changed"}});
        }
    }
}

void Clients::update_rights(dataplane::TaskId id, Client& client) {
    const auto rights = client.principal ? client.principal->access.rights : nullptr;
    const auto before = std::exchange(client.rights, rights);
    if (before != rights) {
        const auto is_kept = [&](const dataplane::Rights::Names& names) {
            return std::ranges::count(rights->publish, names) > 0;
        };
        const bool may_publish_less =
            rights && !(before && std::ranges::all_of(before->publish, is_kept));
        host_.dataplane.send_to_task(
            id, command::Custom{ClientSession::SetRights{rights, may_publish_less}});
    }
}

void Clients::reconfigure() {
    tenants_.reconfigure();
    const Config& config = host_.config;
    if (keys_.change(config.cresco_service_key, config.service_key_overlap, Clock::now())) {
        expel_holders_of_old_keys();
        overlap_end_.set(config.service_key_overlap, [this] { expel_holders_of_old_keys(); });
    }
    for (auto& [id, client] : clients_) {
        update_rights(id, client);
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
    const bool is_unauthenticated =
        (!admission.keys.empty() && !admission.has_given_key) || !principal;
    admission.access = principal ? principal->access : admission.access;
    admission.login_by =
        std::min(admission.login_by, Clock::now() + host_.config.handshake_timeout);

    const std::shared_ptr<ClientSession> session =
        std::exchange(protocol.make_session, nullptr)({place(), std::move(handover), admission});
    const int socket = session->share_socket();
    Client& added = clients_[session->id()] = {std::move(principal),      socket,
                                               std::move(protocol),       session.get(),
                                               std::move(admission.keys), admission.access.rights};
    added.silence_watch =
        std::make_unique<ctrl::SilenceWatch>(host_.control, socket, host_.config.client_timeout);
    assign(session, [this](const dataplane::Task& ended) {
        unauthenticated_.erase(ended.id());
        unauthenticated_shares_.remove(ended.id());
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
        unauthenticated_shares_.add(session->id(), ctrl::SourceShares::source_of(socket));
    }
}

// So that those who know no key cannot take the places of those who do.
void Clients::bound_unauthenticated() {
    constexpr unsigned allowed_min = 16;
    std::erase_if(unauthenticated_, [this](const auto& entry) {
        const bool is_in = entry.second->has_logged_in();
        if (is_in) {
            unauthenticated_shares_.remove(entry.first);
        }
        return is_in;
    });
    if (unauthenticated_.size() > std::max(host_.config.clients_max / 4, allowed_min)) {
        const dataplane::TaskId id = unauthenticated_shares_.first_to_go();
        unauthenticated_.erase(id);
        unauthenticated_shares_.remove(id);
        host_.dataplane.send_to_task(id, command::Custom{ClientSession::CrowdOut{}});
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
