#pragma once

#include "protocols/openwire/worker/session.hh"

namespace trunkline::gateway::activemq_bridge {

using namespace openwire;

/// Carries topics both ways between the mesh and an ActiveMQ broker, to which it is a client.
///
/// Each direction tags what it carries, and the other's selector leaves that out. A tag names its
/// topic, so a message that an application passes on to another topic is carried again.
/// The mesh's frames come by durable subscriptions, and are settled when the broker has them.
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
    };
    static constexpr std::string_view durable_prefix = "activemq_bridge/";

    Bridge(Setup setup, const Settings& settings);

    /// Any thread may ask. True once both directions are in force for every topic.
    bool is_up() const { return is_up_.load(std::memory_order_relaxed); }

private:
    void on_agreed() override;
    Step handle_command(const Command& command, Reader fields) override;
    Step on_response(std::int32_t command_id, std::string_view error);
    void open_route(std::size_t index);
    void note_progress();

    Step on_message_head(const Command& command, const MessageHead& head) override;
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
    FixedString<64> connection_;
    std::size_t routes_opened_ = 0; // As far as the broker has confirmed.
    std::uint64_t messages_sent_ = 0;
    bool has_told_refusal_ = false; // Only the first goes to the control core, for the log.
    std::atomic<bool> is_up_ = false;

    // Of the message that is being read.
    std::size_t route_ = 0;
    FixedString<2 * kib> message_id_;
};

} // namespace trunkline::gateway::activemq_bridge
