#pragma once

#include "dataplane/commands.hh"
#include "dataplane/runtime/job.hh"

#include <list>
#include <map>

namespace trunkline::dataplane {

/// The temporary destinations of the mesh, and those that have lately ended, as a log that clients
/// can follow.
class Temporaries {
public:
    enum class State : std::uint8_t { unknown, there, gone };

    struct Change {
        std::uint64_t serial;
        std::string_view name; // It lasts until the job returns.
        bool is_there;
    };

    /// Wakes a job for each change.
    class Watch {
    public:
        explicit Watch(Job& job) : job_(job) {}
        void stop() { listed_.unlink(); }

    private:
        friend class Temporaries;

        Job& job_;
        TenantId tenant_ = 0;
        ListHook listed_;
    };

    explicit Temporaries(std::pmr::memory_resource* memory)
        : by_name_(memory), log_(memory), gone_(memory) {}

    void apply(const command::NoteTemporaries& changes);
    State state_of(TenantId tenant, std::string_view name) const;
    /// True if it is there, and somebody other than that maker has an interest in it.
    bool is_anothers(TenantId tenant, std::string_view name, std::uint64_t maker) const;
    std::uint64_t last_serial() const { return last_serial_; }
    /// A name is in the log once, at its last change.
    std::optional<Change> after(TenantId tenant, std::uint64_t serial) const;
    void watch(TenantId tenant, Watch& watch);

private:
    using Place = std::pair<TenantId, std::uint64_t>;

    struct Entry {
        std::pmr::string name;
        bool is_there;
        std::optional<std::uint64_t> maker;
    };

    void erase(Place place);

    std::pmr::map<std::pair<TenantId, std::string_view>, std::uint64_t> by_name_;
    std::pmr::map<Place, Entry> log_;
    std::pmr::list<Place> gone_; // Oldest first.
    IntrusiveList<Watch, &Watch::listed_> watches_;
    std::uint64_t last_serial_ = 0;
};

/// A reply can overtake the news of the temporary topic that it is for, so its sender waits a
/// little. A queue needs no such wait, since it keeps its frames.
class TemporaryGate {
public:
    enum class Verdict : std::uint8_t { goes, waits, is_gone };

    TemporaryGate(Temporaries& temporaries, Job& sender)
        : temporaries_(temporaries), watch_(sender) {}

    /// While it waits, the sender must ask again at each tick.
    Verdict check(TenantId tenant, std::string_view name, Time now);
    void stop() { watch_.stop(); }

private:
    Temporaries& temporaries_;
    Temporaries::Watch watch_;
    Time waits_until_ = never;
    Time waits_again_at_{}; // So that many replies to those who have gone cost one wait.
};

} // namespace trunkline::dataplane
