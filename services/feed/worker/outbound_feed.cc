#include "services/feed/worker/outbound_feed.hh"

namespace trunkline::gateway::feed {
namespace {

/// The sender's room bounds a turn too, but not one of frames that are all too large.
constexpr std::size_t frames_per_turn_max = 1024;

} // namespace

OutboundFeed::OutboundFeed(const dataplane::Placement& placement,
                           std::unique_ptr<nic::DatagramSender> sender, Options options)
    : ClientTask(placement), options_(std::move(options)), sender_(std::move(sender)),
      subscriber_(make_subscriber(options_.access)) {}

void OutboundFeed::start() {
    sender_->start(*this);
    const std::string_view error = subscriber_.subscribe(
        1, {options_.topic, options_.selector, options_.pattern}, wire::WhenBehind::drop);
    if (!error.empty()) {
        close(error);
    }
}

void OutboundFeed::serve() {
    for (frames_this_turn_ = 0; send_unsent();) {
        if (frames_this_turn_ >= frames_per_turn_max) {
            yield();
            break;
        }
        std::optional<dataplane::Delivery> delivery = subscriber_.next();
        if (!delivery) {
            break;
        }
        take(std::move(delivery->item));
    }
    sender_->flush();
}

void OutboundFeed::take(dataplane::Delivery::Item item) {
    using dataplane::Delivery;
    if (auto* frames = std::get_if<Delivery::Frames>(&item)) {
        if (frames->slice.buffer->next) {
            static_assert(wire::payload_bytes_max >
                          wire::head_bytes_max + nic::udp_payload_bytes_max);
            sender_->counters.drops[nic::SendDrop::too_large].add();
            ++frames_this_turn_;
        } else {
            unsent_ = std::move(frames->slice);
        }
    } else if (const auto* gap = std::get_if<dataplane::Gap>(&item)) {
        frames_missed_.add(gap->frames);
    } else if (const auto* refused = std::get_if<Delivery::Refused>(&item)) {
        close(refused->reason.view());
    } else {
        is_subscribed_.store(true, std::memory_order_relaxed);
    }
}

/// False if the sender has no room for the rest.
bool OutboundFeed::send_unsent() {
    for (; !unsent_.bytes.empty(); ++frames_this_turn_) {
        const wire::Frame frame(unsent_.bytes.data());
        if (!sender_->send(frame.body())) {
            return false;
        }
        unsent_.bytes = unsent_.bytes.subspan(frame.size());
    }
    unsent_.buffer = nullptr;
    return true;
}

} // namespace trunkline::gateway::feed
