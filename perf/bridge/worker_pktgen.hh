#pragma once

// Pktgen's two ends as tasks on a gateway's worker. They use the Publisher and Subscriber that a
// client's connection uses, so all that is left out is the client's socket.

#include "dataplane/port.hh"
#include "perf/rig/board.hh"

namespace trunkline::perf {

class WorkerSource final : public dataplane::ClientTask {
public:
    WorkerSource(const dataplane::Placement& placement, Plan plan, Board& board);

private:
    void start() override;
    void serve() override;
    void stop() override { publisher_.close(); }
    bool is_released() const override { return true; }

    bool publish_next();
    void finish();

    dataplane::Publisher publisher_ = make_publisher();
    Plan plan_;
    Board& board_;
    std::vector<std::byte> properties_;
    Time started_at_{};
    std::uint64_t next_ = 0;
    bool has_unsent_chain_ = false;
};

class WorkerSink final : public dataplane::ClientTask {
public:
    /// It has a subscription for each selector. The last one is made when the board says so.
    WorkerSink(const dataplane::Placement& placement, Plan plan, Board& board,
               std::vector<std::string> selectors);

private:
    void start() override {}
    void serve() override;
    void stop() override { subscriber_.close(); }
    bool is_released() const override { return true; }

    void subscribe();
    void check(const Slice& frames);
    void check_chain(const Buffer& head);

    dataplane::Subscriber subscriber_ = make_subscriber({});
    Checker checker_;
    Board& board_;
    std::vector<std::string> selectors_;
    std::size_t asked_ = 0;
    std::size_t confirmed_ = 0;
    Time last_frames_at_ = never;
};

} // namespace trunkline::perf
