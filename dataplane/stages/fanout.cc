#include "dataplane/stages/fanout.hh"

#include <ranges>

namespace trunkline::dataplane {
namespace {

constexpr unsigned undelivered_max = 8;

} // namespace

bool Fanout::has_room_where(wire::FlowLabel label, Job& job, auto is_wanted_by) {
    if (const auto first = precedence_.lower_bound(label);
        first != precedence_.end() && first->first == label && first->second != &job &&
        std::ranges::any_of(std::views::iota(0U, context_.settings.workers), is_wanted_by)) {
        yielding_.add(job);
        return false;
    }
    for (auto next = allowances_.lower_bound({label, 0});
         next != allowances_.end() && next->first.first == label; ++next) {
        if (next->second.undelivered >= undelivered_max && is_wanted_by(next->first.second)) {
            next->second.waiting.add(job);
            return false;
        }
    }
    job.stop_waiting();
    return true;
}

bool Fanout::has_room(wire::FlowLabel label, const Batch& batch, Job& job) {
    return has_room_where(label, job, [&](unsigned worker) {
        return context_.table->by_worker[worker]->has_any_topic_of(label.tenant, batch);
    });
}

bool Fanout::has_room_for_gap(wire::FlowLabel label, Job& job) {
    return has_room_where(label, job, [](unsigned) { return true; });
}

bool Fanout::send(wire::FlowLabel label, const Batch& batch) {
    bool is_wanted = false;
    for (unsigned worker = 0; worker < context_.settings.workers; ++worker) {
        if (context_.table->by_worker[worker]->has_any_topic_of(label.tenant, batch)) {
            is_wanted = true;
            ++allowances_[{label, worker}].undelivered;
            context_.mail.post(worker, message::Deliver{label, batch});
        }
    }
    return is_wanted;
}

void Fanout::send(wire::FlowLabel label, const Gap& gap) {
    for (unsigned worker = 0; worker < context_.settings.workers; ++worker) {
        ++allowances_[{label, worker}].undelivered;
        context_.mail.post(worker, message::Deliver{label, gap});
    }
}

void Fanout::on_delivered(unsigned worker, const message::Delivered& delivered) {
    const auto allowance = allowances_.find({delivered.label, worker});
    allowance->second.waiting.wake_all();
    allowance->second.before_mark -= allowance->second.before_mark > 0 ? 1 : 0;
    if (--allowance->second.undelivered == 0) {
        allowances_.erase(allowance);
    }
}

void Fanout::set_precedence(wire::FlowLabel label, Job& job, bool has_it) {
    const auto [first, last] = precedence_.equal_range(label);
    const auto own =
        std::find_if(first, last, [&](const auto& entry) { return entry.second == &job; });
    if (has_it && own == last) {
        precedence_.emplace(label, &job);
    } else if (!has_it && own != last) {
        precedence_.erase(own);
        yielding_.wake_all();
    }
}

void Fanout::set_mark() {
    for (auto& [key, allowance] : allowances_) {
        allowance.before_mark = allowance.undelivered;
    }
}

bool Fanout::has_passed_mark() const {
    return std::ranges::all_of(allowances_,
                               [](const auto& entry) { return entry.second.before_mark == 0; });
}

} // namespace trunkline::dataplane
