#pragma once

#include "base/event/loop.hh"
#include "ctrl/mesh/mesh_output.hh"

#include <deque>
#include <thread>

namespace trunkline::ctrl {

/// A thread for compilations, at which tenants take turns.
class Compiler {
public:
    /// It is used from `control`, where `on_done` runs after each compilation's own.
    Compiler(const char* name, Loop& control, std::function<void()> on_done);
    ~Compiler();

    void submit(Compilation compilation);

private:
    struct Queue {
        std::deque<Compilation> waiting;
        std::size_t purge_at = 0;
    };

    void start_next();

    Loop& control_;
    std::function<void()> on_done_;
    std::map<dataplane::TenantId, Queue> queues_;
    dataplane::TenantId last_tenant_ = 0;
    bool is_busy_ = false;
    Loop loop_;
    std::thread thread_;
};

} // namespace trunkline::ctrl
