#include "services/query/running_query.hh"

#include "base/event/log.hh"
#include "base/overloaded.hh"
#include "dataplane/match/quoting.hh"
#include "services/query/engine/event_json.hh"
#include "wire/properties.hh"

#include <system_error>

namespace trunkline::gateway::query {
namespace {

constexpr Duration turn = std::chrono::milliseconds(1);
constexpr Duration reconnect_pause = std::chrono::seconds(1);

/// It ends a loop that spans gateways, which none of them can see.
constexpr unsigned depth_max = 8;

constexpr std::string_view stream_property = "stream_name";
constexpr std::string_view depth_property = "trunkline_query_depth";
constexpr std::string_view partial_property = "trunkline_partial";

static_assert(event_bytes_max == LocalChannel::body_bytes_max);

/// An event without values, with what its frame says of the queries that it came through.
Event lineage_of(const wire::Frame& frame) {
    Event lineage;
    wire::PropertyReader properties(frame.properties());
    while (const auto property = properties.next()) {
        const auto* const depth = std::get_if<std::int32_t>(&property->value);
        if (depth != nullptr && property->name == depth_property) {
            lineage.depth = std::max(*depth, 0);
        }
        lineage.is_partial |= property->name == partial_property;
    }
    return lineage;
}

} // namespace

RunningQuery::RunningQuery(const Host& host, Loop& loop, CheckedQuery checked, Started started)
    : host_(host), loop_(loop), checked_(std::move(checked)), started_(std::move(started)),
      figures_(std::make_shared<QueryFigures>(checked_.definition.id, checked_.definition.tenant)),
      query_(checked_.plan,
             {host.config.of<Settings>().groups_max, host.config.of<Settings>().memory_bytes},
             figures_->skips) {
    timer_.set({}, [this] { connect(); });
}

std::string_view RunningQuery::state() const {
    if (!is_subscribed_) {
        return "starting";
    }
    return client_->is_backed_up() ? "blocked" : "running";
}

void RunningQuery::connect() {
    try {
        const StreamAddress input = checked_.input();
        client_.emplace(host_, loop_, checked_.access, input.topic,
                        std::string(stream_property) + " = " +
                            dataplane::selector::string_literal(input.name));
    } catch (const std::system_error& error) {
        return disconnect(error.what());
    }
    serve();
}

// The window outlasts the connection.
void RunningQuery::disconnect(const std::string& reason) {
    client_.reset();
    const bool was_subscribed = std::exchange(is_subscribed_, false);
    if (was_subscribed) {
        figures_->gaps.add();
        query_.note_gap(Clock::now());
    }
    if (std::exchange(last_error_, reason) != reason || was_subscribed) {
        log::warn("the query " + checked_.definition.id + " has no input: " + reason);
    }
    if (started_) {
        std::exchange(started_, nullptr)(reason);
    }
    is_turn_due_ = false;
    timer_.set(reconnect_pause, [this] { connect(); });
}

// The stream's name is the shard key, as in Cresco, which keeps its frames in order.
void RunningQuery::publish(const StreamAddress& to, std::string_view body, const Event& lineage) {
    std::vector<std::byte> properties;
    wire::append_property(properties, {stream_property, std::string_view(to.name)});
    if (lineage.depth > 0) {
        wire::append_property(properties,
                              {depth_property, static_cast<std::int32_t>(lineage.depth)});
    }
    if (lineage.is_partial) {
        wire::append_property(properties, {partial_property, true});
    }
    const dataplane::Access::Address address = checked_.access.address(to.topic);
    client_->publish({.topic = address.topic,
                      .key_hash = address.key_hash.value_or(wire::hash_shard_key(to.name)),
                      .properties = properties,
                      .text = true},
                     bytes_of(body));
}

void RunningQuery::publish_input(std::string_view body) {
    publish(checked_.input(), body, {});
    serve_in({});
}

// All turns come from the one timer, so that a query is in the loop's queue at most once.
void RunningQuery::serve_in(Duration delay) {
    if (!std::exchange(is_turn_due_, is_turn_due_ || delay <= Duration::zero())) {
        timer_.set(delay, [this] { serve(); });
    }
}

void RunningQuery::serve() {
    is_turn_due_ = false;
    const Time start = Clock::now();
    bool has_more = true;
    for (Time now = start; has_more && now - start < turn; now = Clock::now()) {
        has_more = !client_->is_backed_up() && step(now);
    }
    figures_->groups.set(query_.window().groups());
    figures_->memory_bytes.set(query_.window().memory_bytes());
    figures_->busy_ns.add(std::chrono::nanoseconds(Clock::now() - start).count());
    if (!client_) {
        return;
    }
    has_more |= client_->is_backed_up();
    client_->flush();
    if (has_more && !client_->is_backed_up()) {
        return serve_in({});
    }
    client_->wait([this] { serve_in({}); });
    if (!client_->is_backed_up() && query_.deadline() != never) {
        serve_in(query_.deadline() - Clock::now());
    }
}

// Results go first, and nothing is read while they cannot: the publishers then wait.
bool RunningQuery::step(Time now) {
    query_.advance(now);
    if (query_.has_result()) {
        if (const auto result = query_.take_result();
            result && text_bytes_in(result->values) > event_bytes_max) {
            skip(Skip::too_large, 1, "a result is over 256 KiB");
        } else if (result) {
            publish(output_, encode_event(result->values, checked_.plan.output.attributes),
                    *result);
            figures_->results.add();
        }
    } else if (!unpushed_.empty()) {
        query_.push(std::move(unpushed_.front()), now);
        unpushed_.pop_front();
        figures_->events.add();
    } else {
        return read();
    }
    return true;
}

bool RunningQuery::read() {
    const LocalClient::Item item = client_->read();
    std::visit(Overloaded{
                   [](std::monostate) {},
                   [&](LocalChannel::Subscribed) {
                       is_subscribed_ = true;
                       log::info("the query " + checked_.definition.id + " of the tenant " +
                                 checked_.definition.tenant + " is running");
                       if (started_) {
                           std::exchange(started_, nullptr)({});
                       }
                   },
                   [&](const wire::Frame& frame) { decode(frame); },
                   [&](LocalChannel::Oversized) {
                       query_.note_gap(Clock::now());
                       skip(Skip::too_large, 1, "it is over 256 KiB");
                   },
                   [&](const dataplane::Gap& gap) {
                       figures_->gaps.add();
                       query_.note_gap(Clock::now());
                       // The counts of the other causes can be too high.
                       if (gap.cause == wire::GapCause::too_slow) {
                           figures_->skips[Skip::behind].add(gap.frames);
                       }
                   },
                   [&](const LocalClient::Ended& ended) { disconnect(ended.reason); },
               },
               item);
    return client_ && !std::holds_alternative<std::monostate>(item);
}

void RunningQuery::decode(const wire::Frame& frame) {
    const Event lineage = lineage_of(frame);
    if (lineage.depth >= depth_max) {
        return skip(Skip::loop, 1, "it has come through 8 queries; is there a loop?");
    }
    auto decoded = decode_events(text_of(frame.body()), checked_.plan.input.attributes);
    for (Row& values : decoded.events) {
        unpushed_.push_back({std::move(values), lineage.depth, lineage.is_partial});
    }
    if (decoded.bad_events > 0) {
        skip(Skip::bad_event, decoded.bad_events, decoded.problem);
    }
}

void RunningQuery::skip(Skip reason, std::uint64_t events, std::string_view why) {
    figures_->skips[reason].add(events);
    last_error_.assign("skipped an event: ").append(why);
}

} // namespace trunkline::gateway::query
