#include "protocols/wsapi/requests.hh"

#include "gateway/clients/calls.hh"
#include "protocols/wsapi/packing.hh"
#include "protocols/wsapi/worker/api_socket.hh"
#include "protocols/wsapi/worker/stream.hh"

namespace trunkline::gateway::wsapi {
namespace {

namespace command = dataplane::command;

constexpr std::string_view inventory_action = "getmetricinventory";
/// One gateway that does not answer must not cost the whole inventory: clients wait 8 s.
constexpr std::uint32_t inventory_timeout_ms = 3000;

/// A gateway takes these as they come, and answers with the results.
constexpr auto forwarded_actions = std::to_array<std::string_view>(
    {"configsrctunnel", "removesrctunnel", "removedsttunnel", "listtunnels", "gettunnelstatus",
     "gettunnelconfig", "tunnelhealthcheck", "nettuning", "cepadd", "cepinput", "cepremove"});

bool is_forwarded(const Request& request) {
    return std::ranges::count(forwarded_actions, request.field("action")) > 0;
}

/// The payload of the call. It sets the request's error if there can be none.
std::string unpacked_payload(Request& request) {
    Fields payload = request.payload;
    for (const std::string name : {"cepparams", "cep_payload"}) {
        if (const auto found = payload.find(name); found != payload.end()) {
            const auto text = unpack(found->second, wire::call_bytes_max);
            request.error =
                text ? request.error : name + " must be gzip in base64, of 256 KiB at most";
            found->second = text.value_or("");
        }
    }
    std::string json = to_json(payload);
    if (json.size() > wire::call_bytes_max) {
        request.error = "unpacked, a request can have 256 KiB at most";
    }
    return json;
}

Fields packed_results(const std::string& answer) {
    Fields results = parse_fields(answer).value();
    if (const auto found = results.find("stunnel_config"); found != results.end()) {
        found->second = pack(found->second);
    }
    return results;
}

unsigned status_of(wire::Fault fault) {
    switch (fault) {
    case wire::Fault::refused:
    case wire::Fault::no_such_node:
        return 400;
    case wire::Fault::busy:
        return 429;
    case wire::Fault::unreachable:
        return 503;
    case wire::Fault::timed_out:
        return 504;
    default:
        return 500;
    }
}

/// In a mesh without a global, each gateway stands in for it.
const Gateway& global_among(const std::vector<Gateway>& gateways) {
    const auto found = std::ranges::find(gateways, true, &Gateway::is_global);
    return found != gateways.end() ? *found : gateways.front();
}

std::string target_of(const Request& request, const std::vector<Gateway>& gateways) {
    if (request.is_for_global) {
        return global_among(gateways).node;
    }
    const std::string& region =
        request.region.empty() ? region_of(gateways.front()) : request.region;
    const auto in_region = std::ranges::find(gateways, region, region_of);
    return request.agent.empty() && in_region != gateways.end() ? in_region->node
                                                                : region + "_" + request.agent;
}

} // namespace

void Requests::on_handshake(dataplane::TaskId stream,
                            const std::shared_ptr<const Principal>& /*principal*/, Bytes json) {
    host_.setup.post([this, stream, text = std::string(text_of(json))] {
        host_.control.post([this, stream, terms = StreamTerms::parse(text)] {
            host_.dataplane.send_to_task(stream, command::Custom{terms});
        });
    });
}

void Requests::on_request(dataplane::TaskId socket,
                          const std::shared_ptr<const Principal>& principal, Bytes json) {
    const Job begun{socket, principal->certificate.value_or(host_.identity).node(),
                    std::string(principal->tenant()), principal->access.rights};
    host_.setup.post([this, job = std::make_shared<Job>(begun), text = std::string(text_of(json))] {
        job->request = Request::parse(text);
        job->payload = is_forwarded(job->request) ? unpacked_payload(job->request) : "";
        host_.control.post([this, job] { dispatch(job); });
    });
}

void Requests::dispatch(const JobRef& job) {
    const Request& request = job->request;
    const std::string action = request.field("action");
    const std::vector<Gateway> gateways = host_.core.gateways();
    const std::string target = target_of(request, gateways);
    const auto ask = [&](const std::string& asked, const Results& results) {
        call(*job, target, asked, request.timeout_ms,
             [this, job, results](const Outcome& outcome) { reply(job, outcome, results); });
    };

    if (!request.error.empty()) {
        refuse(job, request.error);
    } else if (action == "globalinfo") {
        reply(job, {}, [global = global_among(gateways)](const std::string&) {
            return Fields{{"global_region", global.identity.region},
                          {"global_agent", global.identity.agent}};
        });
    } else if (action == "ping") {
        ask(action, [](const std::string& answer) {
            return parse_fields(answer).value_or(Fields{{"action", "pong"}});
        });
    } else if (std::ranges::count(gateways, target, &Gateway::node) == 0) {
        // Nor could an agent's answer be trusted.
        refuse(job, target + " is no gateway of this mesh, and an agent takes only ping");
    } else if (action == "getnetworkstate") {
        ask(action, [](const std::string& answer) { return Fields{{"networkstate", answer}}; });
    } else if (action == "listregions" || action == "listagents" || action == "listplugins") {
        ask("listagents", [job, gateways](const std::string& answer) {
            return render_listing(job->request, answer, gateways);
        });
    } else if (is_forwarded(request)) {
        ask(action, packed_results);
    } else if (action == inventory_action) {
        take_inventory(job, target, gateways);
    } else {
        refuse(job, "that action is not offered; it belongs to a Cresco controller");
    }
}

void Requests::take_inventory(const JobRef& job, const std::string& node,
                              const std::vector<Gateway>& gateways) {
    const std::string scope = job->request.field("action_scope");
    if (!scope.empty() && scope != "node" && scope != "region" && scope != "global") {
        refuse(job, "action_scope must be node, region or global");
        return;
    }
    const auto parts = std::make_shared<std::vector<Inventory>>(1, Inventory{node});
    for (const Gateway& gateway : gateways) {
        if (gateway.node != node &&
            (scope == "global" ||
             (scope == "region" && node.starts_with(region_of(gateway) + "_")))) {
            parts->push_back({gateway.node});
        }
    }
    const auto due = std::make_shared<std::size_t>(parts->size());
    for (Inventory& part : *parts) {
        call(*job, part.node, std::string(inventory_action),
             std::min(job->request.timeout_ms, inventory_timeout_ms),
             [this, job, parts, due, &part](Outcome outcome) {
                 (outcome.fault ? part.error : part.json) = std::move(outcome.body);
                 if (--*due == 0) {
                     reply(job, {}, [parts](const std::string&) {
                         return Fields{{"metricinventory", nest_inventories(*parts)}};
                     });
                 }
             });
    }
}

void Requests::call(const Job& job, const std::string& node, const std::string& action,
                    std::uint32_t timeout_ms, Answered done) {
    call_as_client(host_, job.rights.get(),
                   {job.caller, job.tenant, node, action, job.payload, timeout_ms},
                   std::move(done));
}

void Requests::reply(const JobRef& job, const Outcome& outcome, const Results& results) {
    if (!job->request.wants_reply) {
        if (outcome.fault) {
            host_.refusals.report("wsapi", Refusal::malformed,
                                  "refused a wsapi request that wanted no reply: " + outcome.body);
        }
        host_.dataplane.send_to_task(job->socket, command::Custom{ApiSocket::LeaveUnanswered{}});
        return;
    }
    host_.setup.post([this, job, outcome, results] {
        std::string text;
        try {
            text = outcome.fault ? job->request.failure(status_of(*outcome.fault), outcome.body)
                                 : job->request.reply(results(outcome.body));
        } catch (const std::exception&) {
            text = job->request.failure(500, "the gateway's answer could not be read");
        }
        host_.control.post([this, job, text] {
            host_.dataplane.send_to_task(job->socket, command::SendControlRecord{text});
        });
    });
}

} // namespace trunkline::gateway::wsapi
