#include "services/query/running_query.hh"

#include "base/event/log.hh"
#include "base/overloaded.hh"
#include "services/query/engine/event_json.hh"

#include <system_error>

namespace trunkline::ctrl {
namespace {

using edge::query::Skip;

constexpr Duration turn = std::chrono::milliseconds(1);
constexpr Duration reconnect_pause = std::chrono::seconds(1);

/// It ends a loop that spans gateways, which none of them can see.
constexpr unsigned depth_max = 8;

} // namespace

RunningQuery::RunningQuery(Loop& loop, const Config& config, CheckedQuery checked, Connect connect,
                           Started started)
    : loop_(loop), checked_(std::move(checked)), connect_(std::move(connect)),
      started_(std::move(started)),
      figures_(std::make_shared<QueryFigures>(checked_.definition.id, checked_.definition.tenant)),
      query_(checked_.plan, {config.query_groups_max, config.query_memory_bytes}, figures_->skips) {
    timer_.set({}, [this] { this->connect(); });
}

std::string_view RunningQuery::state() const {
    if (!is_subscribed_) {
        return "starting";
    }
    return port_->is_backed_up() ? "blocked" : "running";
}

void RunningQuery::connect() {
    try {
        port_.emplace(loop_, connect_(checked_.access), checked_.input());
    } catch (const std::system_error& error) {
        return disconnect(error.what());
    }
    serve();
}

// The window outlasts the connection.
void RunningQuery::disconnect(const std::string& reason) {
    port_.reset();
    const bool was_subscribed = std::exchange(is_subscribed_, false);
    figures_->gaps.add(was_subscribed ? 1 : 0);
    if (std::exchange(last_error_, reason) != reason || was_subscribed) {
        log::warn("the query " + checked_.definition.id + " has no input: " + reason);
    }
    if (started_) {
        std::exchange(started_, nullptr)(reason);
    }
    is_turn_due_ = false;
    timer_.set(reconnect_pause, [this] { connect(); });
}

void RunningQuery::publish_input(std::string_view body) {
    port_->publish(checked_.input(), body, 0);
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
        has_more = !port_->is_backed_up() && step(now);
    }
    figures_->groups.set(query_.window().groups());
    figures_->memory_bytes.set(query_.window().memory_bytes());
    figures_->busy_ns.add(std::chrono::nanoseconds(Clock::now() - start).count());
    if (!port_) {
        return;
    }
    has_more |= port_->is_backed_up();
    port_->flush();
    if (has_more && !port_->is_backed_up()) {
        return serve_in({});
    }
    port_->wait([this] { serve_in({}); });
    if (!port_->is_backed_up() && query_.deadline() != never) {
        serve_in(query_.deadline() - Clock::now());
    }
}

// Results go first, and nothing is read while they cannot: the subscription then sheds.
bool RunningQuery::step(Time now) {
    query_.advance(now);
    if (query_.has_result()) {
        if (const auto result = query_.take_result();
            result && edge::query::text_bytes_in(result->values) > edge::query::event_bytes_max) {
            skip(Skip::too_large, 1, "a result is over 256 KiB");
        } else if (result) {
            port_->publish(output_, encode_event(result->values, checked_.plan.output.attributes),
                           result->depth);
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
    const StreamPort::Item item = port_->read();
    std::visit(Overloaded{
                   [](StreamPort::Nothing) {},
                   [&](StreamPort::Subscribed) {
                       is_subscribed_ = true;
                       log::info("the query " + checked_.definition.id + " of the tenant " +
                                 checked_.definition.tenant + " is running");
                       if (started_) {
                           std::exchange(started_, nullptr)({});
                       }
                   },
                   [&](const StreamPort::Message& message) { decode(message); },
                   [&](StreamPort::Oversized) { skip(Skip::too_large, 1, "it is over 256 KiB"); },
                   [&](const wire::GapNotice& gap) {
                       figures_->gaps.add();
                       // The counts of the other causes are of all topics.
                       if (gap.cause == wire::GapCause::too_slow) {
                           figures_->skips[Skip::behind].add(gap.frames);
                       }
                   },
                   [&](const StreamPort::Ended& ended) { disconnect(ended.reason); },
               },
               item);
    return port_ && !std::holds_alternative<StreamPort::Nothing>(item);
}

void RunningQuery::decode(const StreamPort::Message& message) {
    if (message.depth >= depth_max) {
        return skip(Skip::loop, 1, "it has come through 8 queries; is there a loop?");
    }
    auto decoded = edge::query::decode_events(message.body, checked_.plan.input.attributes);
    for (edge::query::Row& values : decoded.events) {
        unpushed_.push_back({std::move(values), message.depth});
    }
    if (decoded.bad_events > 0) {
        skip(Skip::bad_event, decoded.bad_events, decoded.problem);
    }
}

void RunningQuery::skip(Skip reason, std::uint64_t events, std::string_view why) {
    figures_->skips[reason].add(events);
    last_error_.assign("skipped an event: ").append(why);
}

} // namespace trunkline::ctrl
