#pragma once

// What the control core tells workers. A command is made on the control core, carried out by a
// worker, and sent back with its results to be freed, so the worker allocates nothing.

#include "base/memory/own_lines.hh"
#include "dataplane/notices.hh"
#include "dataplane/runtime/messages.hh"
#include "dataplane/settings.hh"

#include <any>
#include <boost/container/static_vector.hpp>

namespace trunkline::dataplane {

class Subscription;
class Task;

/// A topic whose frames nobody wanted, as one worker has counted them.
struct UnwantedTopic {
    static constexpr std::size_t per_tenant_max = 32;
    static constexpr std::size_t tenants_max = 64;
    static constexpr Duration age_max = std::chrono::hours(1);

    TenantId tenant = 0;
    TopicName name;
    std::uint64_t frames = 0;
    Time last_at{};

    bool is_recent(Time now) const { return now - last_at < age_max; }
};

namespace command {

/// Does nothing. Its return shows that all earlier commands have been carried out.
struct Barrier {};

/// Comes back with the old table.
struct Install {
    std::shared_ptr<const ForwardingTable> table;
};

struct SetLimits {
    Settings settings;
    OwnLinesVector<Subscription*> room; // With capacity for `subscriptions_max`.
};

struct Adopt {
    std::shared_ptr<Task> task;
};

// These four are for one task, which may have been closed meanwhile.
struct Close {
    std::string reason;
};
struct Drain {};
/// To a lane it is at most wire::payload_bytes_max, and may be lost. A client that cannot get it
/// is closed. The sender bounds how many it sends.
struct SendControlRecord {
    std::string bytes;
};
/// A type that the task's own class declares, for Task::on_command().
struct Custom {
    std::any command;
};

struct ToTask {
    using Body = std::variant<Close, Drain, SendControlRecord, Custom>;

    std::shared_ptr<Task> task;
    Body body;
};

/// Gives back a buffer that a notice pointed to.
struct Release {
    Buffer* buffer;
};

struct Echo {
    TaskId lane;
    EchoRequest request;
};

/// Comes just before the first table that has the subscription.
struct Start {
    std::uint32_t subscription;
    std::uint64_t table_serial;
    std::uint64_t interests_version; // Since which the other gateways have been asked for it.
};

/// A durable subscription's client may begin to read.
struct Attach {
    std::uint32_t subscription;
    storage::HolderId holder;
};

/// An earlier run left frames in the store for a gateway. It comes before the first table.
struct Resume {
    wire::FlowLabel label;
    std::string gateway;
    storage::Request::Standing standing;
    std::vector<std::uint64_t> topics;
};

/// The same for a line of a queue, or for a journal.
struct ResumeQueue {
    storage::HolderKind kind;
    TenantId tenant;
    std::uint16_t shard;
    std::string name;
    storage::Request::Standing standing;
    std::uint64_t handed_until;
};

struct ClearQueue {
    TenantId tenant;
    std::string name;
    bool had_frames = false;
};

/// Comes back with as many as the list had capacity for.
struct ListQueues {
    std::vector<QueueState> queues;
};

/// Comes just behind the first table that agrees with it.
struct NoteTemporaries {
    struct Change {
        TenantId tenant;
        std::string name;
        bool is_there;
        std::optional<std::uint64_t> maker; // As in Interest. Nothing, if there are several.
    };

    std::vector<Change> changes;
};

struct Confirm {
    std::uint32_t subscription;
    std::string unconfirmed_gateways;
};

struct Refuse {
    std::uint32_t subscription;
    std::string reason;
};

/// A frame from the gateway itself, for the subscriptions that asked for advertisements.
struct OfferAdvert {
    std::vector<std::byte> frame;
    std::optional<TenantId> only_tenant;
};

/// Comes back with the subscriptions that are behind, as many as the list had capacity for.
struct ListBacklogs {
    std::vector<Backlog> backlogs;
};

/// Comes back with as many as the list had capacity for.
struct ListUnwanted {
    std::optional<TenantId> only_tenant;
    std::vector<UnwantedTopic> topics;
};

/// Comes back saying whether a flow still holds frames for that gateway.
struct FindFrames {
    wire::RunId destination;
    bool are_held = false;
};

/// Comes back with the tenants whose subscriptions have yet to be given frames from that run.
struct FindArrivals {
    wire::RunId origin;
    boost::container::static_vector<TenantId, 16> tenants; // If it is full, there may be more.
};

/// Tells subscriptions of a gap that no flow will bring. All three lists are sorted.
struct Announce {
    Gap gap;
    wire::Scope scope_min;
    std::vector<std::uint64_t> topics;  // As in notice::Published, or wire::Loss::everyone.
    std::vector<TenantId> only_tenants; // Unless it is empty.
    std::vector<TenantId> later_tenants;
    bool is_for_durables_only = false;

    bool concerns(TenantId tenant, std::string_view wildcard) const {
        using std::ranges::binary_search;
        bool is_named = binary_search(topics, wire::Loss::everyone);
        wire::for_each_digest_for(wildcard, tenant, [&](std::uint64_t digest) {
            is_named |= binary_search(topics, digest);
        });
        return is_named && !binary_search(later_tenants, tenant) &&
               (only_tenants.empty() || binary_search(only_tenants, tenant));
    }
};

/// Comes back with what a stop now would cut off.
struct CheckDrained {
    bool asks_for_arrivals;
    bool are_arriving =
        false; // Some that had arrived when it was first asked are not yet delivered.
    bool are_recent = false;
    bool are_unread = false;
    bool are_held = false;
    boost::container::static_vector<wire::RunId, 16> held_for;
};

} // namespace command

using Command = std::variant<command::Barrier, command::Install, command::SetLimits, command::Adopt,
                             command::ToTask, command::Release, command::Echo, command::Confirm,
                             command::Refuse, command::Start, command::FindArrivals,
                             command::Attach, command::Resume, command::Announce,
                             command::OfferAdvert, command::ListBacklogs, command::FindFrames,
                             command::CheckDrained, command::ResumeQueue, command::ClearQueue,
                             command::ListQueues, command::NoteTemporaries, command::ListUnwanted>;

} // namespace trunkline::dataplane
