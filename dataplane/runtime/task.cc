#include "dataplane/runtime/task.hh"

#include "dataplane/port.hh"
#include "dataplane/runtime/pipeline.hh"

namespace trunkline::dataplane {

Task::Task(Pipeline& pipeline, TaskId id)
    : Job(pipeline.context().scheduler), pipeline_(pipeline), id_(id) {}

Context& Task::context() const {
    return pipeline_.context();
}

void Task::close(std::string_view reason) {
    if (state_ == State::open) {
        state_ = State::closing;
        close_reason_.append(reason);
        wake();
    }
}

void Task::run() {
    if (state_ == State::open) {
        serve();
        pipeline_.plan_tick(*this);
    }
    if (state_ == State::closing) {
        state_ = State::stopped;
        stop();
    }
    if (state_ == State::stopped && is_released()) {
        cancel();
        ticking_.unlink();
        timer_.unlink();
        context().control.notify(notice::Retired{id_}); // From here on it may be freed.
    }
}

Publisher ClientTask::make_publisher() {
    return {pipeline().ingress(), id(), *this};
}

Subscriber ClientTask::make_subscriber(Access access) {
    return {pipeline().subscriptions(), id(), *this, std::move(access)};
}

Transactions ClientTask::make_transactions(Subscriber& subscriber, TenantId tenant) {
    return {pipeline().journal(), *this, subscriber, tenant};
}

void break_cycles(Publisher& publisher, Subscriber& subscriber, bool is_leaving) {
    const HoldDepth depth = publisher.hold_depth();
    subscriber.note_held(depth);
    publisher.let_pass_holds(is_leaving || (depth == cycle_depth && subscriber.holds_publishers()),
                             is_leaving || subscriber.has_unsettled());
}

} // namespace trunkline::dataplane
