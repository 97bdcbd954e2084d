#include "dataplane/deliver/fanout.hh"

namespace trunkline::dataplane {

bool Fanout::has_room_where(wire::FlowLabel label, Job& job, auto is_wanted_by) {
    for (auto next = allowances_.lower_bound({label, 0});
         next != allowances_.end() && next->first.first == label; ++next) {
        if (next->second.undelivered.size() >= undelivered_max &&
            is_wanted_by(next->first.second)) {
            next->second.waiting.add(job);
            return false;
        }
    }
    job.stop_waiting();
    return true;
}

bool Fanout::must_yield(wire::FlowLabel label, const Batch& batch, const Job& job) const {
    bool is_behind = false;
    for (auto [next, end] = precedence_.equal_range(label); next != end && next->second.job != &job;
         ++next) {
        batch.for_each_span([&, ahead = next->second.topics](const Batch::Span& span) {
            is_behind |= (wire::topic_bits(span.topic) & ~ahead) == 0;
        });
    }
    return is_behind;
}

bool Fanout::has_room(wire::FlowLabel label, const Batch& batch, Job& job) {
    if (must_yield(label, batch, job)) {
        yielding_.add(job);
        return false;
    }
    return has_room_where(label, job, [&](unsigned worker) {
        return context_.table->by_worker[worker]->has_any_topic_of(label.tenant, batch);
    });
}

bool Fanout::has_room_for_gap(wire::FlowLabel label, Job& job) {
    return has_room_where(label, job, [](unsigned) { return true; });
}

void Fanout::post(unsigned worker, message::Deliver&& deliver) {
    auto& undelivered = allowances_[{deliver.label, worker}].undelivered;
    assert(undelivered.size() < undelivered_max); // has_room() came first.
    undelivered.push_back(++last_serial_);
    deliver.provenance.table_serial = context_.table->serial;
    context_.mailbox.post(worker, std::move(deliver));
}

bool Fanout::send(wire::FlowLabel label, Provenance provenance, const Batch& batch) {
    std::optional<Batch> fresh;
    for (unsigned worker = 0; worker < context_.settings.workers; ++worker) {
        if (!context_.table->by_worker[worker]->has_any_topic_of(label.tenant, batch)) {
            continue;
        }
        if (!fresh) {
            fresh =
                batch.is_repeatable
                    ? repeats_.filter(batch, label.tenant, context_.accounts[label.tenant].received,
                                      context_.counters.frame_drops[FrameDrop::repeated])
                    : batch;
        }
        if (fresh->buffer) {
            post(worker, {label, provenance, *fresh});
        }
    }
    return fresh.has_value();
}

void Fanout::send(wire::FlowLabel label, Provenance provenance, const Missing& missing) {
    for (unsigned worker = 0; worker < context_.settings.workers; ++worker) {
        post(worker, {label, provenance, missing});
    }
}

void Fanout::on_delivered(unsigned worker, const message::Delivered& delivered) {
    const auto allowance = allowances_.find({delivered.label, worker});
    assert(allowance != allowances_.end()); // Each answer is to a Deliver.
    auto& [undelivered, waiting] = allowance->second;
    waiting.wake_all();
    undelivered.erase(undelivered.begin());
    if (undelivered.empty()) {
        allowances_.erase(allowance);
    }
}

bool Fanout::has_delivered(wire::FlowLabel label, std::uint64_t serial) const {
    return std::all_of(
        allowances_.lower_bound({label, 0}), allowances_.upper_bound({label, UINT_MAX}),
        [&](const auto& entry) { return entry.second.undelivered.front() > serial; });
}

void Fanout::set_precedence(wire::FlowLabel label, Job& job, std::uint64_t topics) {
    const auto [first, last] = precedence_.equal_range(label);
    const auto own =
        std::find_if(first, last, [&](const auto& entry) { return entry.second.job == &job; });
    if (topics != 0) {
        (own == last ? precedence_.emplace(label, Precedence{}) : own)->second = {&job, topics};
    } else if (own != last) {
        precedence_.erase(own);
        yielding_.wake_all();
    }
}

bool Fanout::has_passed_checkpoint() const {
    return std::ranges::all_of(allowances_, [this](const auto& entry) {
        return entry.second.undelivered.front() > checkpoint_;
    });
}

} // namespace trunkline::dataplane
