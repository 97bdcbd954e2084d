#include "dataplane/dataplane.hh"

#include "base/os/thread.hh"
#include "dataplane/runtime/worker.hh"
#include "nic/dpdk/port.hh"

#include <sys/eventfd.h>

namespace trunkline::dataplane {

struct Dataplane::Slot {
    Slot(const Settings& settings, unsigned index, WorkerQueues& worker_queues, int report_signal)
        : worker(settings, index, worker_queues, report_signal),
          sender(worker.commands(), std::pmr::get_default_resource()) {}

    void flush() {
        if (sender.flush()) {
            worker.wake();
        }
    }

    Worker worker;
    Sender<Command*> sender;

    // Sent and not yet back, each with what to do then. They come back in order.
    std::list<std::pair<Command, std::function<void(Command&)>>> commands;
};

Dataplane::Dataplane(const Settings& settings, std::vector<unsigned> cores)
    : settings_(settings), cores_(std::move(cores)),
      report_signal_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      queues_(std::make_unique<WorkerQueues>(settings.workers,
                                             [this](unsigned worker) { wake(worker); })) {
    for (unsigned index = 0; index < settings.workers; ++index) {
        const CoreVisit visit(cores_[index]);
        slots_.push_back(std::make_unique<Slot>(settings, index, *queues_, report_signal()));
    }
}

// Buffers on loan point into other workers' pools, so all messages stops before any pool goes.
Dataplane::~Dataplane() {
    stop();
    for (const auto& slot : slots_) {
        slot->worker.pipeline().context().mailbox.close();
    }
    for (const auto& slot : slots_) {
        slot->commands.clear();
    }
    tasks_.clear();
}

void Dataplane::start(const std::vector<nic::dpdk::Port*>& ports) {
    for (unsigned index = 0; index < slots_.size(); ++index) {
        std::vector<nic::dpdk::Queue*> queues(ports.size());
        std::ranges::transform(ports, queues.begin(),
                               [&](nic::dpdk::Port* port) { return &port->queue(index); });
        slots_[index]->worker.start(cores_[index], std::move(queues));
    }
}

void Dataplane::stop() {
    for (const auto& slot : slots_) {
        slot->worker.stop();
    }
}

void Dataplane::set_advert_rule(AdvertRule rule) {
    for (const auto& slot : slots_) {
        slot->worker.pipeline().context().settings.asks_for_adverts = rule;
    }
}

bool Dataplane::holds_unstored_frames() const {
    return std::ranges::any_of(
        slots_, [](const auto& slot) { return slot->worker.pipeline().holds_unstored_frames(); });
}

std::uint64_t Dataplane::queued_in_memory() const {
    std::uint64_t frames = 0;
    for (const auto& slot : slots_) {
        frames += slot->worker.pipeline().queues().frames_in_memory();
    }
    return frames;
}

void Dataplane::send(unsigned worker, Command command, std::function<void(Command&)> done) {
    Slot& slot = *slots_[worker];
    slot.sender.send(&slot.commands.emplace_back(std::move(command), std::move(done)).first);
    slot.flush();
}

void Dataplane::broadcast(const Command& command,
                          std::function<void(std::span<const Command>)> done) {
    const auto state = std::make_shared<std::pair<std::vector<Command>, decltype(done)>>();
    state->second = std::move(done);
    for (unsigned worker = 0; worker < slots_.size(); ++worker) {
        send(worker, command, [this, state](Command& back) {
            auto& [results, finish] = *state;
            results.push_back(std::move(back));
            if (results.size() == slots_.size() && finish) {
                finish(results);
            }
        });
    }
}

bool Dataplane::send_to_task(TaskId id, command::ToTask::Body body) {
    const auto found = tasks_.find(id);
    if (found != tasks_.end()) {
        send(found->second.worker, command::ToTask{found->second.task, std::move(body)});
    }
    return found != tasks_.end();
}

bool Dataplane::is_congested(unsigned worker) const {
    return slots_[worker]->sender.backlog() > 0;
}

void Dataplane::set_limits(const Settings& settings) {
    for (unsigned worker = 0; worker < slots_.size(); ++worker) {
        command::SetLimits limits{settings};
        limits.room.reserve(settings.subscriptions_max);
        send(worker, std::move(limits));
    }
}

void Dataplane::adopt(std::shared_ptr<Task> task, std::function<void(const Task&)> retired) {
    const unsigned worker = task->worker();
    send(worker, command::Adopt{task});
    const TaskId id = task->id();
    tasks_.emplace(id, Adopted{std::move(task), worker, std::move(retired)});
}

std::string Dataplane::take_text(unsigned worker, Buffer* buffer) {
    std::string text(text_of(buffer->bytes()));
    send(worker, command::Release{buffer});
    return text;
}

void Dataplane::retire(TaskId id) {
    const Adopted adopted = std::move(tasks_.extract(id).mapped());
    adopted.retired(*adopted.task);
}

void Dataplane::take_reports(const std::function<void(unsigned worker, const Notice&)>& on_notice) {
    eventfd_t signals = 0;
    ::eventfd_read(report_signal(), &signals);
    for (const auto& slot : slots_) {
        // Bounded, since a worker signals again for all that it adds from now on.
        Report report;
        for (std::size_t left = slot->worker.reports().depth();
             left > 0 && slot->worker.reports().try_pop(report); --left) {
            if (std::holds_alternative<Command*>(report)) {
                auto [command, done] = std::move(slot->commands.front());
                slot->commands.pop_front();
                if (done) {
                    done(command);
                }
            } else if (const auto* retired =
                           std::get_if<notice::Retired>(&std::get<Notice>(report))) {
                retire(retired->task);
            } else {
                on_notice(slot->worker.pipeline().context().worker, std::get<Notice>(report));
            }
        }
        slot->flush();
    }
}

Pipeline& Dataplane::pipeline(unsigned worker) const {
    return slots_[worker]->worker.pipeline();
}

Placement Dataplane::place(unsigned worker) {
    return {pipeline(worker), new_task_id(), slots_[worker]->worker.uring()};
}

const WorkerCounters& Dataplane::counters(unsigned worker) const {
    return pipeline(worker).context().counters;
}

const Memory& Dataplane::memory(unsigned worker) const {
    return pipeline(worker).context().memory;
}

std::size_t Dataplane::queue_depth(unsigned worker) const {
    return queues_->depth(worker);
}

void Dataplane::wake(unsigned worker) const {
    slots_[worker]->worker.wake();
}

} // namespace trunkline::dataplane
