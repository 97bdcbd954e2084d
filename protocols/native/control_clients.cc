#include "protocols/native/control_clients.hh"

#include "base/event/log.hh"
#include "base/text/json.hh"
#include "gateway/admin/status_collector.hh"
#include "gateway/clients/calls.hh"
#include "gateway/lifecycle/reloader.hh"
#include "gateway/session/client_session.hh"
#include "gateway/session/reasons.hh"

namespace trunkline::gateway::native {
namespace {

using wire::Fault;
using wire::RecordKind;

constexpr unsigned unanswered_max = 128;
constexpr std::size_t unread_bytes_max = 4 * mib;
constexpr std::size_t unread_call_bytes_max = mib;
constexpr std::uint32_t agent_ping_timeout_ms = 5000;

} // namespace

void ControlClients::serve(const std::shared_ptr<Connection>& connection,
                           std::shared_ptr<const Principal> principal) {
    const dataplane::TaskId id = host_.dataplane.new_task_id();
    clients_.emplace(id, Client{.connection = connection,
                                .principal = std::move(principal),
                                .silence_watch = std::make_unique<ctrl::SilenceWatch>(
                                    host_.control, connection->fd(), host_.config.client_timeout)});
    connection->attach(
        host_.control, wire::control_record_bytes_max,
        {nullptr,
         [this, id](const wire::RecordHeader& header, Bytes body) { on_record(id, header, body); },
         [this, id](const std::string& reason) { on_end(id, reason); }});
}

void ControlClients::on_control_record(dataplane::TaskId id,
                                       const std::shared_ptr<const Principal>& principal,
                                       Bytes record) {
    clients_.try_emplace(id, Client{nullptr, principal});
    on_record(id, *wire::RecordHeader::parse(record), record.subspan(sizeof(wire::RecordHeader)));
}

void ControlClients::on_closed(dataplane::TaskId id) {
    if (const auto client = clients_.extract(id); client && client.mapped().agent) {
        host_.core.detach(*client.mapped().agent);
    }
}

void ControlClients::on_end(dataplane::TaskId id, const std::string& reason) {
    if (const Client& client = clients_.at(id); client.connection->ending() == Refusal::limit) {
        client.connection->send(RecordKind::error, 0, reason);
        host_.refusals.report("client", Refusal::limit,
                              "closed the client " + client.principal->name + ": " + reason);
    }
    on_closed(id);
}

void ControlClients::expel(dataplane::TaskId id, std::string_view reason) {
    const Client& client = clients_.at(id);
    log::warn(("closed the client " + client.principal->name + ": ").append(reason));
    client.connection->detach();
    on_closed(id);
}

void ControlClients::close_distrusted() {
    for (auto next = clients_.begin(); next != clients_.end();) {
        const auto& [id, client] = *next++;
        const std::string_view fault = host_.trust.fault_in(client.principal->cert_chain);
        const std::string refusal =
            client.agent ? refusal_to_serve(client.rights(), client.agent->node) : "";
        if (client.connection && !fault.empty()) {
            expel(id, fault);
        } else if (client.connection && !refusal.empty()) {
            client.connection->send(RecordKind::error, 0, refusal);
            expel(id, refusal);
        } else if (!refusal.empty()) {
            host_.dataplane.send_to_task(id,
                                         dataplane::command::Custom{ClientSession::Expel{refusal}});
        }
    }
}

bool ControlClients::has_calls(const Client& client) const {
    return client.unanswered > 0 || (client.agent && host_.core.has_calls(*client.agent));
}

bool ControlClients::release_if_idle(dataplane::TaskId id) {
    if (const auto found = clients_.find(id); found != clients_.end() && has_calls(found->second)) {
        return false;
    }
    on_closed(id);
    return true;
}

void ControlClients::close_idle() {
    for (auto next = clients_.begin(); next != clients_.end();) {
        const auto& [id, client] = *next++;
        if (client.connection && client.unread_bytes() == 0 && !has_calls(client)) {
            client.connection->send(RecordKind::error, 0, stopping_reason);
            client.connection->detach();
            on_closed(id);
        }
    }
}

std::size_t ControlClients::connections() const {
    return std::ranges::count_if(
        clients_, [](const auto& entry) { return entry.second.connection != nullptr; });
}

void ControlClients::send(dataplane::TaskId id, wire::RecordHeader header, std::string_view body) {
    if (const std::shared_ptr<Connection>& connection = clients_.at(id).connection) {
        connection->send(header.kind, header.id, body, header.flags);
    } else {
        host_.dataplane.send_to_task(id, dataplane::command::SendControlRecord{wire::encode_record(
                                             header.kind, header.id, body, header.flags)});
    }
}

void ControlClients::on_record(dataplane::TaskId id, const wire::RecordHeader& header, Bytes body) {
    Client& client = clients_.at(id);

    if (header.kind != RecordKind::answer && client.unread_bytes() > unread_bytes_max) {
        expel(id, "it asks without reading the answers");
    } else if (header.kind != RecordKind::answer) {
        ++client.unanswered;
        // The client may have gone by the time that this runs.
        on_request(id, header, body, [this, id, request = header.id](const Outcome& outcome) {
            if (const auto asker = clients_.find(id); asker != clients_.end()) {
                --asker->second.unanswered;
                send(id,
                     {0, request, outcome.fault ? RecordKind::error : RecordKind::done,
                      static_cast<std::uint8_t>(outcome.fault.value_or(Fault{}))},
                     outcome.body);
            }
        });
    } else if (client.agent) {
        host_.core.answer(*client.agent, header.id,
                          {header.flags != 0 ? std::optional(Fault::failed) : std::nullopt,
                           std::string(text_of(body))});
    }
}

void ControlClients::on_request(dataplane::TaskId id, const wire::RecordHeader& header, Bytes body,
                                const Answered& done) {
    const Client& client = clients_.at(id);
    const std::string tenant(client.principal->tenant());
    if (client.unanswered > unanswered_max) {
        done({Fault::busy, "a connection may have 128 requests unanswered"});
    } else if (header.kind == RecordKind::call) {
        call(client, header.flags, body, done);
    } else if (header.kind == RecordKind::attach) {
        done(attach(id, wire::Attachment::parse(body)));
    } else if (header.kind == RecordKind::status) {
        if (const StatusCollector::Rendered reply = host_.status.take_turn(tenant, done)) {
            host_.status.render_status(
                {client.principal->access.is_superuser ? std::nullopt : std::optional(tenant),
                 client.principal->access.rights},
                reply);
        }
    } else if (header.kind == RecordKind::routes) {
        if (const StatusCollector::Rendered reply = host_.status.take_turn(tenant, done)) {
            host_.status.render_network_state(reply);
        }
    } else if (header.kind == RecordKind::ping) {
        ping(client, std::string(text_of(body)), done);
    } else if (header.kind == RecordKind::reload && client.principal->may_administer()) {
        host_.reloader.reload(done);
    } else if (header.kind == RecordKind::reload) {
        done({Fault::refused,
              "that is for root and the gateway's own user on its local socket, "
              "and for tenants in broker_superuser_tenants that have no access rules"});
    } else {
        done({Fault::refused, "this gateway does not take that request on a control connection"});
    }
}

Outcome ControlClients::attach(dataplane::TaskId id, const wire::Attachment& wanted) {
    Client& client = clients_.at(id);
    const std::optional<tls::Identity>& certificate = client.principal->certificate;
    const std::string agent =
        wanted.name.empty() && certificate ? certificate->agent : std::string(wanted.name);
    const AgentName name{std::string(client.principal->tenant()),
                         host_.identity.region + "_" + agent};
    const auto deliver = [this, id](std::uint32_t number, const proto::Call& call) {
        send(id,
             {0, number, RecordKind::incoming, call.is_one_way() ? wire::one_way : std::uint8_t{0}},
             wire::CallFields{call.timeout_ms(), call.caller(), call.caller_tenant(), call.action(),
                              call.payload()}
                 .encode());
    };
    const auto is_reading = [this, id] {
        return clients_.at(id).unread_bytes() < unread_call_bytes_max;
    };
    std::string error(tls::agent_error(agent));
    if (!error.empty()) {
        return {Fault::refused, error};
    }
    if (client.agent == name) {
        return {std::nullopt, name.node};
    }
    if (client.agent) {
        error = "this connection is " + client.agent->node + " already";
    } else if (certificate && certificate->node() != name.node) {
        error = "the certificate is for " + certificate->node() + ", not " + name.node;
    } else if (std::string refusal = refusal_to_serve(client.rights(), name.node);
               !refusal.empty()) {
        error = std::move(refusal);
    } else if (host_.core.is_gateway(name.node)) {
        error = name.node + " is a gateway";
    } else if (!vacate(name, wanted.token)) {
        error = "another client is attached as " + name.node;
    } else {
        host_.core.attach(name, deliver, is_reading);
        client.agent = name;
        client.token = wanted.token;
        return {std::nullopt, name.node};
    }
    return {Fault::refused, error};
}

// A client can know that its connection is dead long before the gateway does.
bool ControlClients::vacate(const AgentName& name, std::uint64_t token) {
    for (auto& [id, holder] : clients_) {
        if (holder.agent == name) {
            if (token == 0 || token != holder.token) {
                return false;
            }
            holder.agent.reset();
            host_.core.detach(name);
        }
    }
    return true;
}

ctrl::CallRequest ControlClients::call_from(const Client& client) const {
    const Principal& principal = *client.principal;
    return {client.agent ? client.agent->node
                         : principal.certificate.value_or(host_.identity).node(),
            std::string(principal.tenant())};
}

void ControlClients::call(const Client& client, std::uint8_t flags, Bytes body,
                          const Answered& done) {
    const std::optional<wire::CallFields> fields = wire::CallFields::parse(body);
    if (!fields || fields->payload.size() > wire::call_bytes_max) {
        done({Fault::refused,
              fields ? "a call can have a payload of 256 KiB at most" : "malformed call"});
        return;
    }
    if (!fields->tenant.empty() && !client.principal->may_see(fields->tenant)) {
        done({Fault::refused,
              "that is another tenant, and this one is not in broker_superuser_tenants"});
        return;
    }
    ctrl::CallRequest call = call_from(client);
    call.callee = fields->node;
    call.callee_tenant = fields->tenant.empty() ? call.tenant : fields->tenant;
    call.action = fields->action;
    call.payload = fields->payload;
    call.timeout_ms = fields->timeout_ms;
    call.is_one_way = (flags & wire::one_way) != 0;
    call_as_client(host_, client.rights(), std::move(call), done);
}

void ControlClients::ping(const Client& client, const std::string& node, const Answered& done) {
    ctrl::CallRequest call = call_from(client);
    call.callee = node;
    call.action = "ping";
    call.timeout_ms = agent_ping_timeout_ms;
    const auto answer = [done](Outcome outcome, const auto& result) {
        if (!outcome.fault) {
            outcome.body =
                dump({{"rtt_ms", rounded(in_ms(result.round_trip), 3)}, {"hops", result.hops}});
        }
        done(std::move(outcome));
    };
    ping_as_client(host_, client.rights(), std::move(call), answer);
}

} // namespace trunkline::gateway::native
