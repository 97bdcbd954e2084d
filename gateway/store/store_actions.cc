// What `store list`, `store remove` and `forget` call.

#include "base/event/log.hh"
#include "base/text/printable.hh"
#include "gateway/admin/status_collector.hh"
#include "gateway/clients/calls.hh"
#include "gateway/clients/tenants.hh"
#include "gateway/store/store_admin.hh"
#include "gateway/store/store_thread.hh"

namespace trunkline::gateway {
namespace {

/// An answer must fit one message.
constexpr std::size_t listed_bytes_max = wire::control_record_bytes_max - 8 * kib;

} // namespace

bool StoreAdmin::administers(const std::string& tenant) const {
    return tenant == own_tenant(host_.config, host_.identity) || host_.config.is_superuser(tenant);
}

// It asks the store first, so that the list has all that was confirmed before the call.
void StoreAdmin::list(const proto::Call& call, const Answered& done) {
    const std::string& tenant = call.caller_tenant();
    const StatusCollector::Rendered reply = host_.status.take_turn(tenant, done);
    if (!reply) {
        return;
    }
    const auto only_tenant =
        host_.config.is_superuser(tenant) ? std::nullopt : std::optional(tenant);
    const auto render = [](View whole) {
        const std::size_t count = whole.holdings.size();
        for (;; whole.holdings.resize(whole.holdings.size() / 2)) {
            Json json = json_of(whole);
            json["left_out"] = count - whole.holdings.size();
            if (std::string text = dump(json); text.size() <= listed_bytes_max) {
                return text;
            }
        }
    };
    survey_queues([this, only_tenant, rights = rights_in(host_, call), render, reply] {
        thread_.use(
            [](storage::Store&) {},
            [this, only_tenant, rights, render, reply](const std::string& /*error*/) {
                host_.status.render_elsewhere(
                    [render, copy = view(only_tenant, rights.get())] { return render(copy); },
                    reply);
            });
    });
}

void StoreAdmin::remove(const proto::Call& call, const Answered& done) {
    const std::string& name = call.payload();
    const dataplane::TenantId tenant = access_within(call.callee_tenant(), host_.config).tenant_id;
    if (host_.core.durable_subscriptions().contains({tenant, name})) {
        return remove_durable(call, done);
    }
    const std::string refusal = refusal_to_subscribe(rights_in(host_, call).get(), tenant,
                                                     wire::name_of(wire::Kind::queue, name).view());
    refusal.empty() ? clear_queue(tenant, name, done) : done({wire::Fault::refused, refusal});
}

void StoreAdmin::remove_durable(const proto::Call& call, const Answered& done) {
    const std::string& name = call.payload();
    const dataplane::TenantId tenant = access_within(call.callee_tenant(), host_.config).tenant_id;
    const auto& durables = host_.core.durable_subscriptions();
    if (const auto found = durables.find({tenant, name}); found != durables.end()) {
        const std::string refusal = refusal_to_subscribe(rights_in(host_, call).get(), tenant,
                                                         found->second->interest.topic);
        if (!refusal.empty()) {
            return done({wire::Fault::refused, refusal});
        }
    }
    host_.core.durables().remove({tenant, name}, [name, done](const std::string& error) {
        if (!error.empty()) {
            return done({wire::Fault::failed, error});
        }
        log::info("removed the durable subscription " + printable(name));
        done({});
    });
}

void StoreAdmin::clear_queue(dataplane::TenantId tenant, const std::string& name,
                             const Answered& done) {
    using dataplane::command::ClearQueue;
    const auto on_cleared = [this, name, done](std::span<const dataplane::Command> answers) {
        if (std::ranges::none_of(
                answers, [](const auto& one) { return std::get<ClearQueue>(one).had_frames; })) {
            return done(
                {wire::Fault::failed,
                 "there is no durable subscription of that name, and no queue with frames here"});
        }
        log::info("emptied the queue " + printable(name));
        thread_.use([](storage::Store& store) { store.sync_settlements(); },
                    [done](const std::string& error) {
                        done(error.empty() ? Outcome{} : Outcome{wire::Fault::failed, error});
                    });
    };
    host_.dataplane.broadcast(
        ClearQueue{tenant, std::string(wire::name_of(wire::Kind::queue, name).view())}, on_cleared);
}

void StoreAdmin::forget(const proto::Call& call, const Answered& done) {
    const std::string error =
        !administers(call.caller_tenant())
            ? "only the gateway's own tenant, or one in broker_superuser_tenants, may do that"
        : call.payload().size() > 2 * tls::name_bytes_max + 1
            ? "that is no node id"
            : host_.core.memory().forget(call.payload());
    if (!error.empty()) {
        return done({wire::Fault::failed, error});
    }
    log::info("forgot " + printable(call.payload()));
    // By then the workers have a table without it.
    thread_.use([](storage::Store&) {},
                [this, done](const std::string& /*error*/) {
                    host_.dataplane.broadcast(dataplane::command::Barrier{},
                                              [done](auto) { done({}); });
                });
}

} // namespace trunkline::gateway
