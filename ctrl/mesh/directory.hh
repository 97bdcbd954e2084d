#pragma once

#include "ctrl/mesh/advert_gate.hh"
#include "ctrl/mesh/local_interests.hh"
#include "ctrl/mesh/remote_interests.hh"
#include "routing/route_view.hh"

#include <deque>

namespace trunkline::ctrl {

/// True if a topic's frames travel between these two gateways.
bool is_in_scope(std::string_view topic, const tls::Identity& a, const tls::Identity& b);

std::optional<dataplane::Interest> parse(const proto::Interest& interest);
void encode(const dataplane::Interest& interest, proto::Interest& encoded);

/// What every gateway has said of itself: its advertisement and its interests. It floods both, and
/// repairs its copy from a neighbour's whenever an advertisement shows that it has fallen behind.
///
/// An advertisement lasts for as long as links lead to its gateway, so none needs to be renewed.
class Directory {
public:
    struct Entry {
        tls::Identity identity;
        std::string name;
        std::optional<proto::Advert> advert; // None if it has gone stale, or has yet to come.
        Time advertised_at{};
        Time vouched_at{}; // Then it was made, or links last led to its gateway.
        Time shown_at{};   // To those who observe advertisements.
        TopicSet topics;   // That it has advertised, or that our workers have seen from it.
        bool had_published_when_met = false;

        std::unique_ptr<RemoteInterests> interests;
        std::uint64_t interests_version = 0;
        bool is_recalled = false; // They are from memory: they may be old, and only those for us.
        std::uint64_t version_heard_of = 0;
        Time next_request{};
        proto::Holds holds;
        Time holds_lapse_at = never;

        std::uint64_t told_version() const { return is_recalled ? 0 : interests_version; }
        bool is_global() const { return advert && advert->is_global(); }
    };

    Directory(const Self& self, const Edges& edges, MeshOutput& output);

    /// Tells a new neighbour all that we know.
    void on_linked(const Neighbour& neighbour, Time now);

    /// Each returns false if the message is malformed.
    bool on_advert(RunId neighbour, const proto::Advert& advert, Time now);
    bool on_interests(RunId neighbour, const proto::Interests& interests, Time now);
    void on_wanted(RunId neighbour, const proto::InterestsWanted& wanted, Time now);
    void on_holds(RunId neighbour, const proto::Holds& holds, Time now);

    /// Numbers and floods our own.
    void advertise(proto::Advert advert, Time now);
    /// It floods them if they differ from the last, and now and then while there are any.
    void set_own_holds(proto::Holds holds, Time now);
    void change_own_interests(const LocalInterests::Changes& changes);

    /// What a run wants of us. Of one that has ended, only the durable subscriptions are left.
    proto::Remembered memory_of(RunId run, bool has_ended) const;
    /// Null if there is no room for it.
    const Entry* recall(const proto::Remembered& remembered);

    /// Returns whether the topic is new for that run.
    bool note_published(RunId run, std::uint64_t topic);
    void poll(Time now);

    /// If `is_over`, late copies of what it said are ignored from now on.
    void forget(RunId run, bool is_over);

    Temporaries& temporaries() { return temporaries_; }
    const Entry* find(RunId run) const;
    const Entry& own() const { return entries_.at(self_.run); }
    const std::map<RunId, Entry>& entries() const { return entries_; }
    const routing::RouteView& view() const { return view_; }
    double rtt_ms_along(const std::vector<RunId>& hops) const {
        return view_.rtt_ms_along(self_.run, hops);
    }

    /// What has changed since the last call.
    struct News {
        bool view = false;
        bool interests = false; // Or holds.
    };
    News take_news() { return std::exchange(news_, {}); }

private:
    Entry* admit(RunId run, tls::Identity identity);
    /// Stores it, and floods it to all but the neighbour that it came from.
    void take(Entry& entry, const proto::Advert& advert, RunId neighbour, Time vouched_at,
              Time now);
    void review(Time now);
    void ask_for_adverts(const proto::Advert& naming, RunId neighbour);
    bool apply(const proto::Interests& interests, Entry& entry) const;
    void request_interests(RunId neighbour, RunId run, Entry& entry, Time now);

    const Self& self_;
    const Edges& edges_;
    MeshOutput& output_;
    AdvertGate gate_{edges_};
    bool are_all_patient_ = true;
    Time next_review_{};
    Temporaries temporaries_;
    std::map<RunId, Entry> entries_;
    std::deque<RunId> ended_;
    routing::RouteView view_;
    std::uint64_t own_number_ = 0;
    News news_;
};

} // namespace trunkline::ctrl
