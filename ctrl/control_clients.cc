#include "ctrl/control_clients.hh"

#include "ctrl/admin/topology_json.hh"
#include "ctrl/log.hh"

namespace trunkline::ctrl {
namespace {

using wire::RecordKind;

constexpr unsigned unanswered_max = 16;
constexpr std::size_t unread_bytes_max = 4 * mib;

} // namespace

void ControlClients::serve(const std::shared_ptr<Connection>& connection) {
    const std::uint64_t id = ++last_id_;
    clients_.emplace(id, Client{connection});
    connection->attach(host_.control, wire::request_bytes_max,
                       {nullptr,
                        [this, id](const wire::RecordHeader& request, Bytes body) {
                            on_request(id, request, body);
                        },
                        [this, id](const std::string&) { clients_.erase(id); }});
}

void ControlClients::on_request(std::uint64_t id, const wire::RecordHeader& request, Bytes body) {
    Client& client = clients_.at(id);
    if (client.connection->unsent_bytes() > unread_bytes_max) {
        log::warn("closed the client " + client.connection->address() +
                  ": it asks without reading the answers");
        client.connection->detach();
        clients_.erase(id);
        return;
    }
    const Ticket ticket{id, request.id};
    const auto succeed = [this, ticket](const std::string& json) {
        answer(ticket, RecordKind::done, json);
    };
    if (++client.unanswered > unanswered_max) {
        answer(ticket, RecordKind::error, "a connection may have 16 requests unanswered");
    } else if (request.kind == RecordKind::status) {
        inspector_.render_status(succeed);
    } else if (request.kind == RecordKind::routes) {
        inspector_.render_network_state(succeed);
    } else if (request.kind == RecordKind::ping) {
        mesh_.ping(std::string(text_of(body)), Clock::now(),
                   [this, ticket, succeed](const Mesh::PingResult& result) {
                       if (result.error.empty()) {
                           succeed(render_ping(result.round_trip, result.hops));
                       } else {
                           answer(ticket, RecordKind::error, result.error);
                       }
                   });
    } else {
        answer(ticket, RecordKind::error,
               "this gateway does not take that request on a control connection");
    }
}

void ControlClients::answer(Ticket ticket, RecordKind kind, std::string_view body) {
    if (const auto client = clients_.find(ticket.client); client != clients_.end()) {
        --client->second.unanswered;
        client->second.connection->send(kind, ticket.request, body);
    }
}

} // namespace trunkline::ctrl
