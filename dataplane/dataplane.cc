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
    std::list<Command> commands; // Sent and not yet back. They come back in order.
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

void Dataplane::submit(unsigned worker, std::function<void(Pipeline&)> work, Done done) {
    Slot& slot = *slots_[worker];
    slot.commands.push_back({std::move(work), std::move(done)});
    slot.sender.send(&slot.commands.back());
    slot.flush();
}

void Dataplane::submit_to_all(const std::function<void(Pipeline&)>& work, Done done) {
    const auto state =
        std::make_shared<std::pair<std::size_t, Done>>(slots_.size(), std::move(done));
    for (unsigned worker = 0; worker < slots_.size(); ++worker) {
        submit(worker, work, [state] {
            if (--state->first == 0 && state->second) {
                state->second();
            }
        });
    }
}

bool Dataplane::is_congested(unsigned worker) const {
    return slots_[worker]->sender.backlog() > 0;
}

// Each worker gets its own copy of the closure, and leaves its old table in it.
void Dataplane::install(const std::shared_ptr<const ForwardingTable>& table, Done done) {
    submit_to_all([held = table](Pipeline& pipeline) mutable { pipeline.install(held); },
                  std::move(done));
}

void Dataplane::set_limits(const Settings& settings) {
    for (unsigned worker = 0; worker < slots_.size(); ++worker) {
        const auto room = std::make_shared<OwnLinesVector<Subscription*>>();
        room->reserve(settings.subscriptions_max);
        submit(worker,
               [settings, room](Pipeline& pipeline) { pipeline.set_limits(settings, *room); });
    }
}

void Dataplane::adopt(std::shared_ptr<Task> task, std::function<void(const Task&)> retired) {
    const unsigned worker = task->worker();
    submit(worker, [task](Pipeline& pipeline) { pipeline.adopt(*task); });
    const TaskId id = task->id();
    tasks_.emplace(id, Adopted{std::move(task), worker, std::move(retired)});
}

void Dataplane::close(TaskId id, std::string reason) {
    submit_to(id, [why = std::move(reason)](Task& task) { task.close(why); });
}

void Dataplane::submit_to(TaskId id, std::function<void(Task&)> work) {
    if (const auto found = tasks_.find(id); found != tasks_.end()) {
        submit(found->second.worker,
               [task = found->second.task, run = std::move(work)](Pipeline&) { run(*task); });
    }
}

bool Dataplane::send_control_record(TaskId id, std::string bytes) {
    const auto found = tasks_.find(id);
    if (found == tasks_.end()) {
        return false;
    }
    submit(found->second.worker,
           [task = found->second.task, control_record = std::move(bytes)](Pipeline& pipeline) {
               BufferRef chain = pipeline.context().memory.published.allocate_chain(
                   control_record.size(), wire::payload_bytes_max);
               Bytes rest = bytes_of(control_record);
               for (Buffer* part = chain.get(); part != nullptr; part = part->next.get()) {
                   store(part->data, rest.first(part->size));
                   rest = rest.subspan(part->size);
               }
               task->send_control_record(std::move(chain));
           });
    return true;
}

std::string Dataplane::take_text(unsigned worker, Buffer* buffer) {
    std::string text(text_of(buffer->bytes()));
    submit(worker, [buffer](Pipeline&) { intrusive_ptr_release(buffer); });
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
                const Done done = std::move(slot->commands.front().done);
                slot->commands.pop_front();
                if (done) {
                    done();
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

nic::uring::IoUring& Dataplane::ring(unsigned worker) const {
    return slots_[worker]->worker.ring();
}

std::size_t Dataplane::queue_depth(unsigned worker) const {
    return queues_->depth(worker);
}

void Dataplane::wake(unsigned worker) const {
    slots_[worker]->worker.wake();
}

} // namespace trunkline::dataplane
