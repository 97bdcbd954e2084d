// Input: steps in the life of a control core with up to three neighbours, whose runs are 3, 5 and
// 7; its own is 1. Each step is a byte for the neighbour and the action, a byte for the time that
// then passes, and two bytes of length before a LinkMessage, or the topic or name that the action
// needs.

#include "ctrl/link/keepalive.hh"
#include "ctrl/liveness/watchdog.hh"
#include "ctrl/mesh/topology.hh"
#include "ctrl/rpc/call_dispatcher.hh"
#include "gateway/config/config.hh"
#include "tests/fuzz/harness.hh"

namespace trunkline::fuzz {
namespace {

/// A global's mesh, calls and watchdog. Its workers and its store do at once all that they are
/// asked.
class MeshUnderTest final : private ctrl::MeshOutput {
public:
    enum class Action : std::uint8_t {
        message,
        link,
        lanes,
        subscribe,
        call,
        ping,
        drain,
        silence,
        count
    };

    MeshUnderTest() { mesh_.restore({}); }

    /// False if a message was refused.
    bool act(Action action, ctrl::RunId neighbour, std::string_view text);
    void pass(Duration time);

private:
    static const gateway::Config& config() {
        static const gateway::Config made =
            gateway::load_config({}, {"is_global=true", "workers=2"}, nullptr).config;
        return made;
    }

    bool take_message(ctrl::RunId neighbour, std::string_view bytes);
    void toggle_link(ctrl::RunId neighbour);
    void toggle_subscription(std::string_view topic);

    void send(ctrl::RunId neighbour, const proto::LinkMessage& /*message*/) override {
        require(links_.contains(neighbour));
    }
    routing::LaneTotals totals(ctrl::RunId neighbour) override {
        require(links_.contains(neighbour));
        return {.bytes_received = echoed_bytes_[neighbour]};
    }
    void want_lanes(ctrl::RunId neighbour, unsigned /*count*/) override {
        require(links_.contains(neighbour));
    }
    void hang_up(ctrl::RunId neighbour, const std::string& /*reason*/) override {
        require(links_.contains(neighbour));
    }
    void dial(const HostPort& address, ctrl::RunId /*expected*/) override {
        require(IpAddress::parse(address.host).has_value());
    }
    void send_to_worker(unsigned worker, dataplane::Command command) override;
    void broadcast(const dataplane::Command& command, Results done) override {
        if (done) {
            answers_.emplace_back(
                [command, done] { done(std::vector(config().workers, command)); });
        }
    }
    void install(std::shared_ptr<const dataplane::ForwardingTable> table) override;
    void compile(ctrl::Compilation compilation) override {
        answers_.emplace_back([compilation] {
            if (!compilation.owner.expired()) {
                compilation.work();
                compilation.done();
            }
        });
    }
    void use_store(StoreWork /*work*/, StoreDone done) override {
        answers_.emplace_back([done] { done(""); });
    }
    void on_routed(proto::RoutedMessage routed) override {
        routed.has_packet() ? calls_.on_packet(routed.source(), routed.packet(), now_)
                            : watchdog_.on_routed(routed, now_);
    }
    bool awaits_links() override { return false; }
    void on_published(std::uint64_t /*topic*/) override {}
    void on_advert(const proto::Advert& advert) override { ctrl::node_of(mesh_, advert); }

    Time now_{std::chrono::hours(1)};
    std::map<ctrl::RunId, ctrl::Keepalive> links_;
    std::set<ctrl::RunId> silent_; // Their lanes answer no echo. A lane has its neighbour's number.
    std::map<ctrl::RunId, std::uint64_t> echoed_bytes_;
    std::vector<std::function<void()>> answers_;
    std::map<std::string, std::uint32_t> subscriptions_;
    std::uint32_t last_subscription_ = 0;
    ctrl::Mesh mesh_{{config(), {"a", "gw", "default", true}, 1}, *this};
    ctrl::CallDispatcher calls_{mesh_, [](const proto::Call& call, const ctrl::Answered& done) {
                                    done({std::nullopt, call.payload()});
                                }};
    ctrl::Watchdog watchdog_{mesh_, calls_.agents()};
};

bool MeshUnderTest::act(Action action, ctrl::RunId neighbour, std::string_view text) {
    const bool is_linked = links_.contains(neighbour);
    if (action == Action::message) {
        return is_linked && take_message(neighbour, text);
    }
    if (action == Action::link) {
        toggle_link(neighbour);
    } else if (action == Action::lanes && is_linked) {
        const bool has_lanes = !mesh_.edges().find(neighbour)->lanes.empty();
        mesh_.on_lanes(neighbour, std::vector(has_lanes ? 0 : 1, dataplane::LaneRef{neighbour}));
    } else if (action == Action::subscribe && wire::topic_error(text).empty()) {
        toggle_subscription(text);
    } else if (action == Action::call) {
        proto::Call call;
        call.set_callee(std::string(text));
        calls_.call(call, now_, [](const ctrl::Outcome&) {});
    } else if (action == Action::ping) {
        mesh_.ping(std::string(text), now_, [](const ctrl::Mesh::PingResult&) {});
    } else if (action == Action::silence && silent_.erase(neighbour) == 0) {
        silent_.insert(neighbour);
    } else if (action == Action::drain) {
        mesh_.departures().announce(text.empty() ? ctrl::Leaving::draining : ctrl::Leaving::closing,
                                    now_);
    }
    return true;
}

bool MeshUnderTest::take_message(ctrl::RunId neighbour, std::string_view bytes) {
    proto::LinkMessage message;
    const bool is_parsed = message.ParseFromString(std::string(bytes));
    if (is_parsed && message.has_pong()) {
        ctrl::Keepalive& keepalive = links_.at(neighbour);
        keepalive.on_pong(now_, Time(Duration(message.pong().sent_ns())));
        require(keepalive.round_trip().value_or(Duration{}) >= Duration{});
    } else if (!is_parsed || !mesh_.on_message(neighbour, message, now_)) {
        toggle_link(neighbour);
        return false;
    }
    return true;
}

void MeshUnderTest::toggle_link(ctrl::RunId neighbour) {
    if (links_.erase(neighbour) > 0) {
        mesh_.on_unlinked(neighbour);
        return;
    }
    links_.emplace(neighbour, ctrl::Keepalive({config().link_timeout, true, false}))
        .first->second.take_ping(now_);
    const std::string region(1, static_cast<char>('a' + neighbour / 2));
    mesh_.on_linked({{region, "gw", "default", true}, neighbour, 1, 2}, now_);
}

void MeshUnderTest::toggle_subscription(std::string_view topic) {
    const auto [entry, is_new] = subscriptions_.emplace(topic, ++last_subscription_);
    const dataplane::SubscriptionKey key{1, entry->second};
    if (is_new) {
        mesh_.on_subscribed(0, {key, entry->second, 0, dataplane::TopicName(topic)}, "");
    } else {
        mesh_.on_unsubscribed(key);
        subscriptions_.erase(entry);
    }
}

void MeshUnderTest::send_to_worker(unsigned worker, dataplane::Command command) {
    require(worker < config().workers);
    const auto* echo = std::get_if<dataplane::command::Echo>(&command);
    if (echo != nullptr && !silent_.contains(echo->lane)) {
        answers_.emplace_back([this, lane = echo->lane, sent_at = now_] {
            echoed_bytes_[lane] += sizeof(wire::BundlePrefix);
            mesh_.on_echo({lane, sent_at, sent_at + std::chrono::milliseconds(1)});
        });
    }
}

// What workers take for granted.
void MeshUnderTest::install(std::shared_ptr<const dataplane::ForwardingTable> table) {
    for (const dataplane::Hop& hop : table->hops) {
        require(table->find_hop(hop.run) == &hop);
        require(hop.base_lanes > 0 && hop.base_lanes <= hop.lanes.size());
    }
    for (const dataplane::Destination& destination : table->destinations) {
        require(table->find(destination.run) == &destination);
        require(destination.run != mesh_.self().run && destination.traffic &&
                destination.interests);
        require(destination.spares.size() < wire::paths_max);
        if (destination.reach == dataplane::Reach::routed) {
            require(!destination.path.empty() && destination.path.size() <= wire::ttl_initial);
            require(destination.path.back() == destination.run);
        }
    }
    answers_.emplace_back([this] { mesh_.on_installed(); });
}

void MeshUnderTest::pass(Duration time) {
    constexpr int polls = 4;
    for (int poll = 0; poll < polls && time > Duration{}; ++poll) {
        now_ += time / polls;
        for (const std::function<void()>& answer : std::exchange(answers_, {})) {
            answer();
        }
        calls_.poll(now_);
        mesh_.poll(now_);
        watchdog_.poll(now_);
    }
    // An operator may look at any moment.
    ctrl::topology_of(mesh_, now_);
    watchdog_.list();
    mesh_.memory().last_memories(true);
}

} // namespace

bool mesh(std::string_view input) {
    using Action = MeshUnderTest::Action;
    MeshUnderTest core;
    bool is_accepted = true;
    for (ByteReader steps(bytes_of(input)); !steps.rest().empty();) {
        const unsigned choice = steps.read<std::uint8_t>();
        const int time = steps.read<std::uint8_t>();
        is_accepted &=
            core.act(static_cast<Action>(choice / 3 % static_cast<unsigned>(Action::count)),
                     3 + 2 * (choice % 3), steps.text(steps.read<std::uint16_t>()));
        core.pass(std::chrono::milliseconds(time * time));
    }
    return is_accepted;
}

} // namespace trunkline::fuzz
