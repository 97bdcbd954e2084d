#include "dataplane/queue/queues.hh"

#include <ranges>

namespace trunkline::dataplane {
namespace {

constexpr std::size_t unsynced_bytes_max = 8 * mib;
constexpr std::size_t overdraft_bytes_max = 32 * mib;
/// An empty queue is kept this long, and longer for consumers, whose sessions end with it.
constexpr Duration idle_queue_lifetime = std::chrono::seconds(2);
constexpr Duration idle_session_lifetime = std::chrono::minutes(1);
/// Which frames of an earlier run expire is found by reading them all, so that can wait.
constexpr std::uint64_t first_sweep_ms = 30'000;

} // namespace

Queue::Queue(Queues& queues, TenantId queue_tenant, std::string_view queue_name)
    : Job(queues.context_.scheduler), tenant(queue_tenant),
      name(queue_name, queues.context_.memory.nodes()), queues_(queues), context_(queues.context_),
      account_(context_.accounts[tenant]), route_(wire::route_of(name)),
      lines_(context_.memory.nodes()), dealings_(context_.memory.nodes()),
      groups_(context_.memory.nodes()), used_at_(context_.now) {}

Queue::~Queue() {
    for (const auto& [consumer, dealing] : dealings_) {
        queues_.dealings_.erase(dealing.id);
    }
    for (const auto& [index, line] : lines_) {
        queues_.by_line_.erase(line.id);
    }
}

Line& Queue::line_for(Line::Key key) {
    const auto [found, is_new] =
        lines_.try_emplace(key.index(), context_, queues_.totals_, static_cast<Line::Owner&>(*this),
                           tenant, name, key);
    if (is_new) {
        queues_.by_line_[found->second.id] = this;
    }
    return found->second;
}

void Queue::resume(const command::ResumeQueue& resume) {
    line_for(
        {static_cast<std::uint8_t>(std::min<unsigned>(resume.shard, wire::priority_max)), true})
        .resume(resume);
    sweep_at_ms_ = wall_clock_ms() + first_sweep_ms;
}

std::size_t Queue::cached_bytes() const {
    std::size_t bytes = 0;
    for (const auto& [index, line] : lines_) {
        bytes += line.cached_bytes();
    }
    return bytes;
}

Queue::Room Queue::room_for(Line::Key key) const {
    const auto found = lines_.find(key.index());
    if (found == lines_.end()) {
        return Room::yes;
    }
    const Line& line = found->second;
    if (key.is_persistent) {
        return line.is_full()                               ? Room::none
               : line.writing_bytes() >= unsynced_bytes_max ? Room::soon
                                                            : Room::yes;
    }
    if (line.cached_bytes() <= queues_.cache_limit(*account_) + unsynced_bytes_max) {
        return Room::yes;
    }
    return line.is_full() || context_.store.is_failing() ? Room::none : Room::soon;
}

bool Queue::overdraw(std::size_t bytes) {
    const bool has_any = overdraft_bytes_ < overdraft_bytes_max;
    overdraft_bytes_ += has_any ? bytes : 0;
    return has_any;
}

void Queue::add(const Batch& batch, Stretch frames, Line::Key key) {
    const std::uint64_t arrival = queues_.totals_.next_arrival();
    for (std::uint32_t offset = frames.offset; batch.can_expire && offset < frames.end();) {
        const wire::Frame frame = batch.frame_at(offset);
        sweep_at_ms_ =
            frame.can_expire() ? std::min(sweep_at_ms_, frame.expires_at_ms()) : sweep_at_ms_;
        offset += static_cast<std::uint32_t>(frame.size());
    }
    overdraft_bytes_ = room_for(key) == Room::yes ? 0 : overdraft_bytes_;
    used_at_ = context_.now;
    line_for(key).add(batch, frames, arrival);
}

bool Queue::clear() {
    bool had_any = false;
    for (auto& [index, line] : lines_) {
        had_any |= !line.is_empty();
        line.settle(0, line.end());
        line.keep_up();
    }
    return had_any;
}

void Queue::on_ready(const Line& line, std::uint64_t number) {
    for (auto& [consumer, dealing] : dealings_) {
        std::uint64_t& cursor = dealing.cursors[line.key.index()];
        cursor = dealing.only_looks() ? cursor : std::min(cursor, number);
    }
    has_news_ = true;
    wake();
}

void Queue::settle(const wire::Tickets& tickets, std::uint64_t session, std::string_view cause) {
    const auto found = std::ranges::find_if(
        lines_, [&](const auto& entry) { return entry.second.id == tickets.line; });
    Line& line = found->second;
    used_at_ = context_.now;
    wall_clock_ms_ = tickets.outcome == wire::Outcome::rejected ? wall_clock_ms() : wall_clock_ms_;
    if (tickets.outcome == wire::Outcome::done) {
        line.settle(tickets.first, tickets.end);
    }
    line.for_each_in(tickets.first, tickets.end, [&](Queued& entry) {
        const bool is_its = entry.state == Queued::State::dealt && entry.session == session;
        if (tickets.outcome == wire::Outcome::released && is_its) {
            give_back(entry, true);
            on_ready(line, entry.number);
        } else if (tickets.outcome == wire::Outcome::rejected &&
                   (is_its || entry.state == Queued::State::ready)) {
            entry.lease.unlink();
            entry.state = Queued::State::rejected;
            retire(entry, cause);
        }
    });
    wake();
}

void Queue::run() {
    if (std::exchange(must_find_consumers_, false)) {
        find_consumers();
    }
    wall_clock_ms_ = sweep_at_ms_ != UINT64_MAX || sweep_place_ ? wall_clock_ms() : wall_clock_ms_;
    account_->matching.spend(*this, [this](Budget& budget) {
        if (!awaits_last_words()) {
            if (std::exchange(has_news_, false)) {
                for (auto& [consumer, dealing] : dealings_) {
                    enlist(dealing);
                }
            }
            while (!turns_.empty() && !budget.is_spent()) {
                serve(*turns_.begin(), budget);
            }
        }
        sweep(budget);
    });
    for (auto& [index, line] : lines_) {
        line.keep_up();
    }
    trim();
}

void Queue::trim() {
    const std::size_t limit = queues_.cache_limit(*account_);
    if (cached_bytes() <= limit) {
        return;
    }
    for (auto& [index, line] : lines_ | std::views::reverse) {
        std::uint64_t passed = dealings_.empty() ? 0 : UINT64_MAX;
        for (const auto& [consumer, dealing] : dealings_) {
            passed = dealing.state == Dealing::State::open
                         ? std::min(passed, dealing.cursors[index])
                         : passed;
        }
        if (const std::size_t cached = cached_bytes(); cached > limit / 4 * 3) {
            line.shrink(cached - limit / 4 * 3, passed == UINT64_MAX ? 0 : passed);
        }
    }
    queues_.totals_.for_store.release_all();
}

bool Queue::on_tick() {
    const Duration idle = context_.now - used_at_;
    if (wire::is_temporary(wire::kind_of(name))) {
        const Temporaries::State state = context_.temporaries.state_of(tenant, name);
        if (state == Temporaries::State::gone ||
            (state == Temporaries::State::unknown && idle > context_.settings.session_wait)) {
            QueueState held;
            describe(held);
            context_.counters.frame_drops[FrameDrop::subscriber_gone].add(held.frames);
            clear();
        }
    }
    for (auto next = dealings_.begin(); next != dealings_.end();) {
        Dealing& dealing = (next++)->second;
        if (dealing.state == Dealing::State::gone &&
            context_.now - dealing.gone_at > context_.settings.session_wait) {
            end(dealing, UINT64_MAX);
            erase(dealing);
        }
    }
    const bool is_empty =
        std::ranges::all_of(lines_, [](const auto& entry) { return entry.second.is_empty(); });
    const bool is_over =
        is_empty && idle > (dealings_.empty() ? idle_queue_lifetime : idle_session_lifetime);
    for (auto& [index, line] : lines_) {
        if (is_over || queues_.is_draining_ || (dealings_.empty() && idle > idle_queue_lifetime)) {
            line.close();
        }
    }
    if (is_over) {
        for (auto& [consumer, dealing] : dealings_) {
            if (dealing.state == Dealing::State::open) {
                tell(dealing, wire::Note::Kind::end);
            }
        }
    } else if (!is_empty || std::ranges::any_of(
                                lines_, [](const auto& entry) { return entry.second.is_full(); })) {
        has_news_ = true; // Time may have made a sweep due, or memory short or free.
        wake();
    }
    return is_over;
}

// Persistent frames can wait for the next run, but the others get their last chance.
bool Queue::is_busy() const {
    constexpr Duration patience = std::chrono::seconds(1);
    return context_.now - used_at_ < patience &&
           std::ranges::any_of(
               dealings_,
               [this](const auto& entry) {
                   const Dealing& dealing = entry.second;
                   return !dealing.leases.empty() ||
                          (dealing.state == Dealing::State::open && !dealing.only_looks() &&
                           std::ranges::any_of(lines_, [](const auto& line) {
                               return !line.second.key.is_persistent && !line.second.is_empty();
                           }));
               });
}

void Queue::describe(QueueState& state) const {
    state.tenant = tenant;
    state.name = {name};
    for (const auto& [index, line] : lines_) {
        if (const std::uint64_t unwritten = line.key.is_persistent ? 0 : line.unwritten();
            unwritten > 0) {
            state.frames += unwritten;
            state.bytes += line.cached_bytes();
        }
    }
    state.consumers = std::ranges::count_if(dealings_, [](const auto& entry) {
        return entry.second.state == Dealing::State::open && !entry.second.only_looks();
    });
}

} // namespace trunkline::dataplane
