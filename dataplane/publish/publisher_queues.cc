#include "dataplane/publish/publisher_queues.hh"
#include "dataplane/spool/gateway_spool.hh"

namespace trunkline::dataplane {
namespace {

constexpr Work work_per_request = 100;
/// One who has sent little goes ahead of those who are due, and can make up for a turn it missed.
constexpr auto head_start_bytes = static_cast<std::int64_t>(wire::payload_bytes_max);

} // namespace

PublisherQueues::PublisherQueues(FlowGroup& group)
    : group_(group), context_(group.context), queues_(context_.memory.nodes()),
      lines_(context_.memory.nodes()), matcher_(context_.worker, context_.memory.nodes()) {}

void PublisherQueues::push(TaskId publisher, Request request) {
    Queue& queue = queues_.try_emplace(publisher, publisher, context_.memory.nodes()).first->second;
    if (queue.requests.empty()) {
        ++busy_count_;
        ready_.push_back(queue);
    }
    queue.requests.push_back(std::move(request));
}

void PublisherQueues::pass_holds(TaskId publisher) {
    Queue& queue = queues_.at(publisher);
    for (Request& request : queue.requests) {
        if (auto* publish = std::get_if<message::Publish>(&request.body)) {
            publish->passes_holds = true;
        }
    }
    if (queue.listed.is_linked()) {
        queue.listed.unlink();
        ready_.push_back(queue);
    }
}

void PublisherQueues::pass_holds_of_departed() {
    for (const auto& [publisher, queue] : queues_) {
        if (queue.has_left) {
            pass_holds(publisher);
        }
    }
}

void PublisherQueues::remove_when_empty(TaskId publisher) {
    if (const auto found = queues_.find(publisher); found != queues_.end()) {
        found->second.has_left = true;
        if (found->second.requests.empty()) {
            queues_.erase(found);
        }
    }
}

void PublisherQueues::on_new_table() {
    ready_.splice(ready_.end(), held_);
    for (auto next = lines_.begin(); next != lines_.end();) {
        if (group_.flows.contains(next->first)) {
            ++next;
            continue;
        }
        next->second.waiting.clear_and_dispose([this](Queue* queue) { ready_.push_back(*queue); });
        next = lines_.erase(next);
    }
}

PublisherQueues::Queue* PublisherQueues::take_from_lines() {
    for (auto& [run, line] : lines_) {
        if (!line.waiting.empty() && group_.flows.at(run).make_room()) {
            Queue& first = *line.waiting.begin();
            first.in_line.unlink();
            first.cleared = run;
            line.clock = std::max(line.clock, first.start);
            return &first;
        }
    }
    return nullptr;
}

PublisherQueues::Queue* PublisherQueues::take_turn() {
    prefers_lines_ = !prefers_lines_;
    if (Queue* const first = prefers_lines_ || ready_.empty() ? take_from_lines() : nullptr) {
        return first;
    }
    if (ready_.empty()) {
        return nullptr;
    }
    Queue& first = ready_.front();
    ready_.pop_front();
    return &first;
}

std::optional<PublisherQueues::Request> PublisherQueues::next(Budget& budget) {
    while (!budget.is_spent() && (screened_ != nullptr || (screened_ = take_turn()) != nullptr)) {
        Queue& queue = *screened_;
        Verdict verdict = Verdict::goes;
        const auto* publish = std::get_if<message::Publish>(&queue.requests.front().body);
        if (publish != nullptr && group_.label.tier == wire::Tier::bulk) {
            verdict = screen_holds(queue, *publish, budget);
            for (const auto screen :
                 {&PublisherQueues::screen_obstacles, &PublisherQueues::screen_flows}) {
                verdict = verdict == Verdict::goes ? (this->*screen)(queue, publish->batch, budget)
                                                   : verdict;
            }
        }
        if (verdict == Verdict::undecided) {
            break;
        }
        budget.spend(work_per_request);
        screened_ = nullptr;
        matcher_.reset();
        if (verdict == Verdict::goes) {
            return pop(queue);
        }
    }
    return std::nullopt;
}

std::optional<bool> PublisherQueues::is_awaited(const Obstacle& obstacle, std::uint64_t question,
                                                const Batch& batch, Budget& budget) {
    if (std::exchange(question_, question) != question) {
        matcher_.reset();
    }
    bool is_found = false;
    matcher_.heed({.weakest = obstacle.weakest});
    const bool is_done = matcher_.match(
        *obstacle.interests, group_.label.tenant, batch, Matcher::Depth::first, budget,
        [&](const auto&, const auto&, const auto*, Stretch frames) {
            is_found = obstacle.only_topics_of == nullptr ||
                       obstacle.only_topics_of->has_topic(batch.frame_at(frames.offset).topic());
            return !is_found;
        });
    return is_done ? std::optional(is_found) : std::nullopt;
}

void PublisherQueues::tell_depth(Queue& queue, HoldDepth depth) {
    if (std::exchange(queue.told_depth, depth) != depth) {
        context_.mailbox.post(queue.requests.front().from,
                              message::Held{group_.label, queue.publisher, depth});
    }
}

PublisherQueues::Verdict
PublisherQueues::screen_holds(Queue& queue, const message::Publish& publish, Budget& budget) {
    for (const auto& [depth, interests] : context_.table->holds) {
        if (depth > queue.depth_max) {
            continue;
        }
        const std::optional<bool> is_held =
            is_awaited({interests.get(), Claim::wait}, depth, publish.batch, budget);
        if (!is_held) {
            return Verdict::undecided;
        }
        queue.depth_max = depth - 1;
        if (*is_held && publish.passes_holds) {
            queue.requests.front().passed_depth = depth;
            break;
        }
        if (*is_held) {
            queue.depth_max = cycle_depth;
            held_.push_back(queue);
            tell_depth(queue, depth);
            return Verdict::waits;
        }
    }
    queue.depth_max = 0;
    return Verdict::goes;
}

void PublisherQueues::set_obstacles(std::pmr::vector<Obstacle>& obstacles) {
    if (obstacles != obstacles_) {
        obstacles_.swap(obstacles);
        ready_.splice(ready_.begin(), blocked_);
    }
}

PublisherQueues::Verdict PublisherQueues::screen_obstacles(Queue& queue, const Batch& batch,
                                                           Budget& budget) {
    for (std::size_t& index = queue.obstacles_passed; index < obstacles_.size(); ++index) {
        const std::optional<bool> waits =
            is_awaited(obstacles_[index], cycle_depth + 1 + index, batch, budget);
        if (!waits) {
            return Verdict::undecided;
        }
        if (*waits) {
            index = 0;
            blocked_.push_back(queue);
            tell_depth(queue, 0);
            return Verdict::waits;
        }
    }
    return Verdict::goes;
}

// It waits once at each full flow, and does not go back to one that has filled again meanwhile:
// those who need only one of two flows could keep it out for ever.
PublisherQueues::Verdict PublisherQueues::screen_flows(Queue& queue, const Batch& batch,
                                                       Budget& budget) {
    for (auto next = group_.flows.upper_bound(queue.cleared); next != group_.flows.end(); ++next) {
        auto& [run, flow] = *next;
        const auto known = lines_.find(run);
        if ((known == lines_.end() || known->second.waiting.empty()) && flow.make_room()) {
            continue;
        }
        const std::optional<bool> waits =
            is_awaited({flow.destination().interests.get(), Claim::wait}, run, batch, budget);
        if (!waits) {
            return Verdict::undecided;
        }
        queue.cleared = run;
        if (*waits) {
            Line& line = lines_[run];
            const bool is_known = std::exchange(queue.line, run) == run;
            queue.start = std::max(line.clock - head_start_bytes, is_known ? queue.finish : 0);
            queue.finish = queue.start + static_cast<std::int64_t>(wire::charge_for(batch.bytes()));
            line.waiting.insert(queue);
            tell_depth(queue, 0);
            return Verdict::waits;
        }
    }
    return Verdict::goes;
}

PublisherQueues::Request PublisherQueues::pop(Queue& queue) {
    Request request = std::move(queue.requests.front());
    queue.requests.pop_front();
    queue.depth_max = cycle_depth;
    queue.told_depth = 0;
    queue.obstacles_passed = 0;
    queue.cleared = 0;
    if (!queue.requests.empty()) {
        ready_.push_back(queue);
        return request;
    }
    --busy_count_;
    if (queue.has_left) {
        queues_.erase(TaskId{queue.publisher});
    }
    return request;
}

} // namespace trunkline::dataplane
