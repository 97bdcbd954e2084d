#include "dataplane/stages/fanout.hh"

namespace trunkline::dataplane {
namespace {

constexpr unsigned undelivered_max = 8;

} // namespace

Fanout::Fanout(Context& context)
    : context_(context), allowances_(wire::shards_max * context.settings.workers) {}

bool Fanout::has_room_where(std::uint16_t shard, Job& job, auto is_wanted_by) {
    for (unsigned worker = 0; worker < context_.settings.workers; ++worker) {
        Allowance& allowed = allowance(shard, worker);
        if (allowed.undelivered >= undelivered_max && is_wanted_by(worker)) {
            allowed.waiting.add(job);
            return false;
        }
    }
    job.stop_waiting();
    return true;
}

bool Fanout::has_room(std::uint16_t shard, const Batch& batch, Job& job) {
    return has_room_where(shard, job, [&](unsigned worker) {
        return context_.table->by_worker[worker]->wants_any(batch);
    });
}

bool Fanout::has_room_for_gap(std::uint16_t shard, Job& job) {
    return has_room_where(shard, job, [](unsigned) { return true; });
}

bool Fanout::send(std::uint16_t shard, const Batch& batch) {
    bool is_wanted = false;
    for (unsigned worker = 0; worker < context_.settings.workers; ++worker) {
        if (context_.table->by_worker[worker]->wants_any(batch)) {
            is_wanted = true;
            ++allowance(shard, worker).undelivered;
            context_.mail.post(worker, message::Deliver{shard, batch});
        }
    }
    return is_wanted;
}

void Fanout::send(std::uint16_t shard, const Gap& gap) {
    for (unsigned worker = 0; worker < context_.settings.workers; ++worker) {
        ++allowance(shard, worker).undelivered;
        context_.mail.post(worker, message::Deliver{shard, gap});
    }
}

void Fanout::on_delivered(unsigned worker, const message::Delivered& delivered) {
    Allowance& allowed = allowance(delivered.shard, worker);
    --allowed.undelivered;
    allowed.waiting.wake_all();
}

} // namespace trunkline::dataplane
