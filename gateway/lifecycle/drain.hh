#pragma once

#include "base/time.hh"

#include <optional>
#include <string>
#include <vector>

namespace trunkline::gateway {

/// The stages of an orderly stop, and when each is over. It is told the time and what remains.
///
/// A stage ends when nothing that it waits for remains, or when its share of the time is up. So one
/// client that never goes cannot cost the others their turn.
class Drain {
public:
    enum class Stage : std::uint8_t {
        rerouting,   // The other gateways route round this one.
        publishers,  // The clients without subscriptions leave.
        catching_up, // What has arrived by now reaches the subscriptions.
        clients,     // The other clients leave, and the modules' own connections end.
        closing,     // The last frames are acknowledged, in both directions.
        over,
    };

    /// Some gateways or clients, and the first few of their names.
    class Some {
    public:
        void add(std::string_view name);
        bool empty() const { return count_ == 0; }
        std::string list() const;

    private:
        std::size_t count_ = 0;
        std::string names_;
    };

    /// What only the workers know.
    struct Frames {
        bool are_recent = false;
        bool are_arriving = false; // In the stage `catching_up`.
        bool are_unread = false;
        bool are_held = false;
        Some held_for;
    };

    /// Those of a module that are not clients' sessions.
    struct Connections {
        std::size_t count = 0;
        std::string_view awaited; // As the log says it.
    };

    struct Remains {
        Some unconfirmed;
        Some clients; // In the stage `publishers`, only those that were told to leave.
        std::vector<Connections> connections; // Without those that count none.
        std::optional<Frames> frames;         // If the workers have answered in this stage.
    };

    Drain(Duration timeout, Time now) : timeout_(timeout), began_at_(now) {}

    Stage stage() const { return stage_; }
    Time began_at() const { return began_at_; }
    Time stage_deadline() const;

    /// Nothing while the stage goes on. Otherwise the next has begun, and this is what the last one
    /// gave up waiting for, if anything.
    std::optional<std::string> advance(const Remains& remains, Time now);

    /// Ends the drain, and returns what that cuts off.
    std::string abort(const Remains& remains);

private:
    Duration timeout_;
    Time began_at_;
    Stage stage_ = Stage::rerouting;
};

} // namespace trunkline::gateway
