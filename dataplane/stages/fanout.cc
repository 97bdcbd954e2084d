#include "dataplane/stages/fanout.hh"

namespace trunkline::dataplane {
namespace {

constexpr unsigned undelivered_max = 8;

} // namespace

bool Fanout::has_room_where(wire::FlowLabel label, Job& job, auto is_wanted_by) {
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
    if (--allowance->second.undelivered == 0) {
        allowances_.erase(allowance);
    }
}

} // namespace trunkline::dataplane
