#include "services/query/registry.hh"

#include "base/event/log.hh"
#include "base/text/words.hh"
#include "gateway/clients/tenants.hh"
#include "gateway/state/state_dir.hh"
#include "services/query/engine/event_json.hh"
#include "wire/topic.hh"

namespace trunkline::gateway::query {
namespace {

constexpr unsigned saved_queries_version = 1;

Json json_of(const QueryDefinition& definition) {
    Json object;
    object["id"] = definition.id;
    for (const auto& [name, field] : query_fields) {
        object[name] = definition.*field;
    }
    return object;
}

Json describe(const RunningQuery& running) {
    const CheckedQuery& checked = running.checked();
    const auto figures = running.figures();
    Json object = json_of(checked.definition);
    object["input_stream"] = checked.plan.input.name;
    object["output_stream"] = checked.plan.output.name;
    object["configured"] = !checked.definition.origin.empty();
    object["state"] = running.state();
    for (const auto& [name, counter] : {std::pair{"events", &figures->events},
                                        {"results", &figures->results},
                                        {"gaps", &figures->gaps},
                                        {"groups", &figures->groups},
                                        {"memory_bytes", &figures->memory_bytes}}) {
        object[name] = counter->get();
    }
    figures->skips.for_each([&](Skip reason, std::uint64_t events) {
        object["skipped"][std::string(name_of(reason))] = events;
    });
    object["last_error"] = running.last_error();
    return object;
}

} // namespace

QueryRegistry::QueryRegistry(const Host& host, Loop& loop, std::function<void(Roster)> on_change)
    : host_(host), loop_(loop), own_tenant_(own_tenant(host.config, host.identity)),
      file_(host.state_dir.lasting_path(), "queries", saved_queries_version),
      on_change_(std::move(on_change)) {
    for (CheckedQuery& checked : check_configured_queries(config_, own_tenant_)) {
        start(std::move(checked), nullptr);
    }
    for (const Json& saved : file_.load()) {
        try {
            restore(saved);
        } catch (const std::exception& error) {
            throw std::runtime_error(file_.path().string() + " is damaged; mend or remove " +
                                     text::printable(dump(saved)) + ": " + error.what());
        }
    }
    announce();
}

// It was let in once, so a limit that has been lowered since does not lose it.
void QueryRegistry::restore(const Json& saved) {
    QueryDefinition definition{saved.at("id").get<std::string>()};
    for (const auto& [name, field] : query_fields) {
        definition.*field = saved.value(name, "");
    }
    const std::string tenant = config_.tenant_of(definition.tenant, own_tenant_);
    const std::string name = "the saved query " + text::printable(definition.id);
    try {
        if (!definition.tenant.empty() && definition.tenant != tenant) {
            throw std::invalid_argument("it is another tenant's, and tenant_namespacing is off");
        }
        if (entries_.contains({tenant, definition.id})) {
            log::warn(name + " gives way to another of that id");
        } else {
            start(check(std::move(definition)), nullptr);
        }
    } catch (const std::invalid_argument& error) {
        log::warn(name + " stays in " + file_.path().string() +
                  ", but cannot run: " + error.what());
        dormant_.push_back(saved);
    }
}

CheckedQuery QueryRegistry::check(QueryDefinition definition) const {
    CheckedQuery checked(std::move(definition), config_, own_tenant_);
    if (entries_.contains({checked.definition.tenant, checked.definition.id})) {
        throw std::invalid_argument("there is already a query " + checked.definition.id);
    }
    std::vector<const CheckedQuery*> others;
    others.reserve(entries_.size());
    for (const auto& [key, entry] : entries_) {
        others.push_back(&entry.checked());
    }
    checked.refuse_loop(others);
    return checked;
}

void QueryRegistry::add(CheckedQuery checked, Added added) {
    unsigned of_all = 0;
    unsigned of_tenant = 0;
    for (const auto& [key, entry] : entries_) {
        of_all += entry.is_configured() ? 0 : 1;
        of_tenant += !entry.is_configured() && key.first == checked.definition.tenant ? 1 : 0;
    }
    if (of_all >= queries_max_) {
        throw std::invalid_argument("the gateway has reached queries_max");
    }
    if (checked.definition.tenant != own_tenant_ && 2 * of_tenant >= queries_max_) {
        throw std::invalid_argument("the tenant has reached its half of queries_max");
    }
    start(std::move(checked), std::move(added));
    announce();
}

void QueryRegistry::start(CheckedQuery checked, Added added) {
    const Key key{checked.definition.tenant, checked.definition.id};
    Entry& entry = entries_[key];
    entry.added = std::move(added);
    const auto started = [this, key, &entry](const std::string& error) {
        loop_.post([this, key, error, alive = std::weak_ptr(entry.running)] {
            if (!alive.expired()) {
                settle(key, error);
            }
        });
    };
    entry.running = std::make_shared<RunningQuery>(host_, loop_, std::move(checked), started);
}

void QueryRegistry::settle(const Key& key, std::string error) {
    const Added added = std::exchange(entries_.at(key).added, nullptr);
    if (!added) {
        return;
    }
    try {
        if (error.empty()) {
            save();
        }
    } catch (const std::system_error& failure) {
        error = std::string("cannot save the query: ") + failure.what();
    }
    if (!error.empty()) {
        entries_.erase(key);
        announce();
    }
    added(error);
}

void QueryRegistry::remove(const std::string& tenant, const std::string& id, const Rights* rights) {
    const auto found = entries_.find({tenant, id});
    if (found == entries_.end()) {
        throw std::invalid_argument("there is no query " + text::printable(id));
    }
    const Entry& entry = found->second;
    entry.checked().require(rights);
    if (entry.is_configured()) {
        throw std::invalid_argument(id + " is in the gateway's configuration; remove it there");
    }
    if (entry.added) {
        entry.added("it was removed before it had started");
    } else {
        save(&entry);
    }
    log::info("removed the query " + id + " of the tenant " + tenant);
    entries_.erase(found);
    announce();
}

void QueryRegistry::publish(const std::string& tenant, const std::string& stream,
                            std::string_view event, const Rights* rights) {
    if (!text::trim(event).starts_with('{')) {
        throw std::invalid_argument("bad event: it is not a JSON object");
    }
    std::map<std::string_view, RunningQuery*> by_topic;
    std::string problem = "no query here reads the stream " + text::printable(stream);
    for (const auto& [key, entry] : entries_) {
        const CheckedQuery& checked = entry.checked();
        if (key.first != tenant || checked.plan.input.name != stream ||
            by_topic.contains(checked.definition.topic)) {
            continue;
        }
        if (std::string refusal =
                refusal_to_publish(rights, checked.access.tenant_id, checked.definition.topic);
            !refusal.empty()) {
            throw std::invalid_argument(refusal);
        }
        const auto decoded = decode_events(event, checked.plan.input.attributes);
        if (decoded.bad_events > 0 && decoded.events.empty()) {
            problem = "bad event: " + decoded.problem;
        } else if (entry.running->can_publish()) {
            by_topic[checked.definition.topic] = entry.running.get();
        } else {
            throw std::invalid_argument("the query " + key.second + " is " +
                                        std::string(entry.running->state()));
        }
    }
    if (by_topic.empty()) {
        throw std::invalid_argument(problem);
    }
    // A reader of all of global.event gets what is published to one of its shards.
    if (std::ranges::any_of(by_topic, [](const auto& entry) {
            return wire::shard_in_topic(entry.first).has_value();
        })) {
        by_topic.erase(wire::global_topic);
    }
    for (const auto& [topic, running] : by_topic) {
        running->publish_input(event);
    }
}

Json QueryRegistry::list(const std::optional<std::string>& tenant, const Rights* rights) const {
    Json listing = Json::array();
    for (const auto& [key, entry] : entries_) {
        if (key.first == tenant.value_or(key.first) && entry.checked().is_within(rights)) {
            listing.push_back(describe(*entry.running));
        }
    }
    return listing;
}

void QueryRegistry::save(const Entry* without) const {
    Json kept = Json::array();
    for (const auto& [key, entry] : entries_) {
        if (&entry != without && !entry.is_configured() && !entry.added) {
            kept.push_back(json_of(entry.checked().definition));
        }
    }
    kept.insert(kept.end(), dormant_.begin(), dormant_.end());
    file_.save(kept);
}

void QueryRegistry::announce() const {
    Roster roster;
    roster.reserve(entries_.size());
    for (const auto& [key, entry] : entries_) {
        roster.push_back(entry.running->figures());
    }
    on_change_(std::move(roster));
}

} // namespace trunkline::gateway::query
