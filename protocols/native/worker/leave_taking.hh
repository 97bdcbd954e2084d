#pragma once

#include "dataplane/runtime/pipeline.hh"

namespace trunkline::edge::native {

/// A record that the gateway owes a client.
struct Reply {
    wire::RecordKind kind;
    std::uint32_t id;
    dataplane::Task::Reason text;
};

/// Ends a client's connection so that it can go on at another gateway. It asks the client to leave,
/// flushes what that has published, lets its subscriptions run out, and says how far it got.
///
/// The library reads only during calls, so a client that stays quiet is not waited for. It finds
/// the farewell later.
class LeaveTaking {
public:
    LeaveTaking(dataplane::Publisher& publisher, dataplane::Subscriber& subscriber)
        : publisher_(publisher), subscriber_(subscriber) {}

    void note_frame() { ++frames_; }
    void ask();
    void end_input();

    /// `is_busy` says that input has yet to be taken, or that the client is behind in its reading,
    /// and so would not see that its frames are no longer taken.
    void on_tick(bool is_busy, Time now);

    /// For when all earlier records are written.
    std::optional<Reply> next(Time now);

    bool has_begun() const { return stage_ != Stage::staying; }
    bool takes_input() const { return stage_ <= Stage::asked; }
    bool owns_flush() const { return stage_ == Stage::flushing; }
    bool is_over() const { return stage_ == Stage::over; }

private:
    enum class Stage : std::uint8_t { staying, asking, asked, sealed, flushing, bidding, over };

    dataplane::Publisher& publisher_;
    dataplane::Subscriber& subscriber_;
    Stage stage_ = Stage::staying;
    std::uint32_t frames_ = 0;
    std::uint32_t frames_at_tick_ = 0;
    Time patient_until_{};
};

} // namespace trunkline::edge::native
