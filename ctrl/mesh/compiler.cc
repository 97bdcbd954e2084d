#include "ctrl/mesh/compiler.hh"

#include "base/os/thread.hh"

#include <sys/resource.h>

namespace trunkline::ctrl {

Compiler::Compiler(const char* name, Loop& control, std::function<void()> on_done)
    : control_(control), on_done_(std::move(on_done)), thread_([this, name] {
          name_this_thread(name);
          // On a small host it shares a core. Linux keeps this for each thread.
          ::setpriority(PRIO_PROCESS, ::gettid(), 5);
          loop_.run();
      }) {}

Compiler::~Compiler() {
    loop_.stop();
    thread_.join();
}

void Compiler::submit(Compilation compilation) {
    Queue& queue = queues_[compilation.tenant];
    queue.waiting.push_back(std::move(compilation));
    // What has an owner is bounded by the subscriptions, and this bounds the rest.
    if (queue.waiting.size() > queue.purge_at) {
        std::erase_if(queue.waiting, [](const Compilation& next) { return next.owner.expired(); });
        queue.purge_at = 2 * queue.waiting.size();
    }
    start_next();
}

void Compiler::start_next() {
    while (!is_busy_ && !queues_.empty()) {
        auto turn = queues_.upper_bound(last_tenant_);
        turn = turn == queues_.end() ? queues_.begin() : turn;
        std::deque<Compilation>& waiting = turn->second.waiting;
        if (waiting.empty()) {
            queues_.erase(turn);
            continue;
        }
        last_tenant_ = turn->first;
        const auto next = std::make_shared<Compilation>(std::move(waiting.front()));
        waiting.pop_front();
        is_busy_ = !next->owner.expired();
        if (is_busy_) {
            loop_.post([this, next] {
                next->work();
                control_.post([this, next] {
                    is_busy_ = false;
                    if (!next->owner.expired()) {
                        next->done();
                        on_done_();
                    }
                    start_next();
                });
            });
        }
    }
}

} // namespace trunkline::ctrl
