#include "tests/sim/consumer.hh"

#include "wire/destination.hh"

#include <gtest/gtest.h>

namespace trunkline::sim {
namespace {

struct Forwarded {
    Stamp stamp;
    std::uint32_t attempt;
};

} // namespace

Consumer::Consumer(Gateway& gateway, Takings& takings, Appetite appetite)
    : Job(gateway.last_pipeline().context().scheduler), gateway_(gateway), takings_(takings),
      appetite_(std::move(appetite)),
      subscriber_(gateway.last_pipeline().subscriptions(), gateway.new_task_id(), *this),
      transactions_(gateway.last_pipeline().journal(), *this, subscriber_, 0) {
    EXPECT_EQ(subscriber_.subscribe(1,
                                    {appetite_.queue, appetite_.selector, {}, {}, appetite_.taking},
                                    wire::WhenBehind::wait),
              "");
    gateway.wake();
}

Consumer::~Consumer() {
    transactions_.close();
    subscriber_.close();
    gateway_.wake();
}

void Consumer::run() {
    while (!holding_ || gateway_.network().now() >= *done_at_) {
        if (holding_) {
            finish();
        }
        const auto delivery = subscriber_.next();
        if (!delivery) {
            return;
        }
        if (const auto* frames = std::get_if<dataplane::Delivery::Frames>(&delivery->item)) {
            take(*frames);
        }
    }
}

void Consumer::take(const dataplane::Delivery::Frames& frames) {
    const wire::Frame frame(frames.slice.bytes.data());
    EXPECT_EQ(frames.count, 1U);
    const auto [stamp, attempt] = load<Forwarded>(frame.body().data());
    holding_ = takings_.takes.size();
    takings_.takes.push_back({stamp, attempt, frames.are_redelivered, gateway_.name()});
    ++taken_;
    *done_at_ = gateway_.network().now() + appetite_.time_per_frame;
    gateway_.network().at(*done_at_, [this, alive = std::weak_ptr(done_at_)] {
        if (!alive.expired()) {
            wake();
            gateway_.wake();
        }
    });
}

void Consumer::finish() {
    Takings::Take& take = takings_.takes[*holding_];
    const bool gives_up = appetite_.gives_up_one_in > 0 &&
                          gateway_.network().random()() % appetite_.gives_up_one_in == 0;
    if (appetite_.forwards_to.empty()) {
        subscriber_.settle(1, taken_, taken_,
                           gives_up ? wire::Outcome::released : wire::Outcome::done);
        take.is_settled = !gives_up;
    } else {
        forward(take);
        take.is_settled =
            (gives_up ? transactions_.rollback("", true) : transactions_.commit("", true))
                .empty() &&
            !gives_up;
    }
    holding_.reset();
}

void Consumer::forward(const Takings::Take& take) {
    transactions_.begin("");
    dataplane::Transaction& transaction = *transactions_.find("");
    transaction.settle(1, taken_, taken_, wire::Outcome::done);
    std::vector<std::byte> properties;
    wire::append_property(properties, {wire::delivery_mode_property, wire::persistent_mode});
    for (const std::string& queue : appetite_.forwards_to) {
        const wire::FrameFields fields{
            .topic = queue, .key_hash = wire::route_of(queue), .properties = properties};
        std::vector<std::byte> bytes(fields.head_bytes() + sizeof(Forwarded));
        store(fields.write_head(bytes.data(), sizeof(Forwarded)), Forwarded{take.stamp, *holding_});
        EXPECT_TRUE(transaction.add(0, dataplane::FrameCopy({wire::Frame(bytes.data()), nullptr})));
    }
}

} // namespace trunkline::sim
