#pragma once

#include "dataplane/port.hh"
#include "nic/uring/event.hh"

#include <sys/eventfd.h>

namespace trunkline::gateway {

/// What a LocalClient and its worker share: a box in each direction. The reader owns a box while
/// its flag is set, and the writer otherwise. Whoever changes a flag signals the other.
struct LocalChannel {
    struct Subscribed {};
    struct Oversized {};
    using News = std::variant<std::monostate, Subscribed, Oversized, dataplane::Gap>;

    static constexpr std::size_t body_bytes_max = 256 * kib;
    static constexpr std::size_t frame_bytes_max = wire::head_bytes_max + body_bytes_max;

    /// An eventfd. Throws std::system_error.
    static Descriptor make_signal();

    const dataplane::Access access;
    const std::string topic;
    const std::string selector;
    const Descriptor worker_signal = make_signal();
    const Descriptor client_signal = make_signal();

    std::atomic<bool> has_delivered = false;
    Mapping delivered{2 * frame_bytes_max}; // Whole frames, and then `news`.
    std::size_t delivered_bytes = 0;
    News news;

    std::atomic<bool> has_published = false;
    std::vector<std::byte> published; // Whole frames.

    std::atomic<bool> has_client_left = false;
    std::vector<std::byte> published_last; // Once it has.

    std::atomic<bool> has_ended = false;
    std::string end_reason; // Once it has.
};

/// A LocalClient's end on its worker.
class LocalSession final : public dataplane::ClientTask {
public:
    LocalSession(const dataplane::Placement& placement, std::shared_ptr<LocalChannel> channel,
                 dataplane::Access access)
        : ClientTask(placement), channel_(std::move(channel)),
          event_(placement.uring, channel_->worker_signal.get(), *this),
          subscriber_(make_subscriber(std::move(access))) {}

private:
    void start() override;
    void serve() override;
    void tick() override { dataplane::break_cycles(publisher_, subscriber_); }
    void stop() override;
    bool is_released() const override { return event_.is_released(); }

    bool publish_all(Bytes frames);
    bool publish(Bytes frame);
    bool fill_box();
    void copy(const dataplane::Delivery::Frames& frames);

    const std::shared_ptr<LocalChannel> channel_;
    nic::uring::Event event_;
    dataplane::Publisher publisher_ = make_publisher();
    dataplane::Subscriber subscriber_;
    std::size_t published_bytes_ = 0; // Of the box.
    bool has_gathered_ = false;
};

} // namespace trunkline::gateway
