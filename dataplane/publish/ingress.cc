#include "dataplane/publish/publisher.hh"

#include <algorithm>

namespace trunkline::dataplane {

Publisher* Ingress::find(TaskId id) const {
    const auto found = publishers_.find(id);
    return found != publishers_.end() ? found->second : nullptr;
}

void Ingress::on_held(const message::Held& held) {
    if (Publisher* publisher = find(held.publisher)) {
        publisher->batcher_of(held.label).on_held(held.depth);
    }
}

void Ingress::on_dispatched(const message::Dispatched& dispatched) {
    --undispatched_;
    if (Publisher* publisher = find(dispatched.publisher)) {
        publisher->on_dispatched(dispatched);
    }
    if (!memory_waiters_.empty()) {
        memory_waiters_.release_first();
    }
}

void Ingress::on_flushed(const message::Flushed& flushed) {
    if (Publisher* publisher = find(flushed.publisher)) {
        publisher->on_flushed(flushed);
    }
}

bool Ingress::holds_frames() const {
    return undispatched_ > 0 || std::ranges::any_of(publishers_, [](const auto& entry) {
               return entry.second->has_open_batch();
           });
}

} // namespace trunkline::dataplane
