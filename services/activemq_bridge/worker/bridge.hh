#pragma once

#include "protocols/openwire/worker/session.hh"
#include "services/activemq_bridge/worker/roll_call.hh"

namespace trunkline::gateway::activemq_bridge {

using namespace openwire;

/// Carries topics both ways between the mesh and an ActiveMQ broker, to which it is a client.
///
/// Each direction tags what it carries, and the other's selector leaves that out. A tag names its
/// topic, so a message that an application passes on to another topic is carried again.
/// The mesh's frames come by durable subscriptions, and are settled when the broker has them.
/// For a topic that an older bridge into the same network carries, it stands by.
class Bridge final : public Session {
public:
    struct Settings {
        std::string node;
        std::vector<std::string> topics;
        std::string user;
        std::string password;
        bool has_been_down = false;
    };

    /// Built off the worker. Its index is the value in its consumer's id.
    struct Route {
        Route(const std::string& node, const std::string& given, const dataplane::Access& access);

        std::string topic;
        std::string tag; // For what comes from the broker.
        std::string broker_selector;
        std::string mesh_selector;
        std::string durable_name;
        std::uint64_t digest; // Of its tenant and topic.

        bool stands_by = false;
        // On standby: how many frames its consumer had had, and when.
        std::uint64_t passed = 0;
        Time passed_at{};
    };
    static constexpr std::string_view durable_prefix = "activemq_bridge/";

    Bridge(Setup setup, const Settings& settings);

    /// Any thread may ask. True once both directions are in force for every topic.
    bool is_up() const { return is_up_.load(std::memory_order_relaxed); }
    std::size_t topics_on_standby() const { return on_standby_.load(std::memory_order_relaxed); }

private:
    static constexpr std::int32_t beacon_command = -4;

    static std::vector<Route> routes_for(const Settings& settings, const dataplane::Access& access);
    static RollCall roll_call_for(const std::string& node, const std::vector<Route>& routes);

    void on_agreed() override;
    Step handle_command(const Command& command, Reader fields) override;
    Step on_response(std::int32_t command_id, std::string_view error);
    void open_route(std::size_t index);
    void ask_for(std::size_t index, std::int32_t command_id, std::string_view selector);
    std::string_view topic_of(std::size_t index) const {
        return index < routes_.size() ? routes_[index].topic : RollCall::topic;
    }
    void note_progress();

    // In bridge_standby.cc.
    void on_tick() override;
    void write_beacon();
    void on_beacon(std::string_view beacon);
    void review(Route& route, std::optional<Time> claimed_at);

    Step on_message_head(const Command& command, const MessageHead& head) override;
    void on_frame_begun(const MessageHead& head) override;
    void on_property(const wire::Property& property) override;
    void on_properties_end() override;
    void on_message_end(const Command& command, std::size_t counted_bytes) override;

    void on_frame(Consumer& consumer, const wire::Frame& frame, Body body,
                  const TextScan& text) override;
    void on_confirmed(Consumer& /*consumer*/, std::string_view /*gateways*/) override {
        note_progress();
    }
    void on_refused(Consumer& consumer, std::string_view reason) override;
    // What it tells the mesh of the broker's messages is no news to the broker.
    bool is_concerned_by(const dataplane::Gap& gap) const override {
        return gap.cause != wire::GapCause::origin_lost || gap.origin.view() != settings_.node;
    }
    void subscribe(const Route& route, bool is_durable);

    Id id_of(Type type, std::size_t value = 0) const {
        return {type, connection_.view(), 1, static_cast<std::int64_t>(value)};
    }

    Settings settings_;
    std::vector<Route> routes_;
    RollCall roll_call_;
    FixedString<64> connection_;
    bool may_send_beacons_ = false; // Not while one is unanswered, or once one is refused.
    bool has_begun_routes_ = false;
    std::size_t routes_opened_ = 0; // As far as the broker has confirmed.
    std::uint64_t messages_sent_ = 0;
    bool has_told_refusal_ = false; // Only the first goes to the control core, for the log.
    std::atomic<bool> is_up_ = false;
    std::atomic<std::size_t> on_standby_ = 0;

    // Of the message that is being read.
    std::size_t route_ = 0; // The one behind the last is the roll call.
    FixedString<2 * kib> message_id_;
};

} // namespace trunkline::gateway::activemq_bridge
