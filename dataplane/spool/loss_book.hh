#pragma once

#include "dataplane/forward/flow_sender.hh"

#include <map>

namespace trunkline::dataplane {

/// Each publisher's newest batch that a gateway will never get, for its next flush.
class LossBook {
public:
    explicit LossBook(std::pmr::memory_resource* memory) : newest_(memory) {}

    /// For publishers that are still there. 0 stands for any.
    void enter(TaskId publisher) { newest_.try_emplace(publisher); }
    void leave(TaskId publisher) { newest_.erase(publisher); }
    bool has(TaskId publisher) const { return publisher == 0 || newest_.contains(publisher); }

    void note(TaskId publisher, Time sealed_at, const NodeName& gateway) {
        if (Loss* loss = has(publisher) ? &newest_[publisher] : nullptr;
            loss != nullptr && sealed_at >= loss->sealed_at) {
            *loss = {sealed_at, gateway};
        }
    }

    /// The gateway that lacks some of the flush's frames, or null.
    const NodeName* find(const Flushing& flush) const {
        for (const TaskId whose : {flush.publisher, TaskId{0}}) {
            if (const auto found = newest_.find(whose);
                found != newest_.end() && found->second.sealed_at >= flush.since) {
                return &found->second.gateway;
            }
        }
        return nullptr;
    }

private:
    struct Loss {
        Time sealed_at = Time::min();
        NodeName gateway;
    };

    std::pmr::map<TaskId, Loss> newest_;
};

} // namespace trunkline::dataplane
