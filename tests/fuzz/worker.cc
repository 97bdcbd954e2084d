#include "tests/fuzz/worker.hh"

#include "tests/fuzz/socket_pair.hh"

#include <sys/prctl.h>

namespace trunkline::fuzz {
namespace {

using dataplane::InterestSet;

nic::uring::IoUring& shared_ring() {
    static nic::uring::IoUring ring;
    [[maybe_unused]] static const bool is_ready = [] {
        ring.enter_thread();
        // Clearing a huge page takes longer than most inputs do.
        return ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0;
    }();
    return ring;
}

} // namespace

InterestSet interest_in(InterestSet others, InterestSet::Key topic,
                        std::vector<dataplane::selector::FilterEntry> filters) {
    auto& place = others.buckets[InterestSet::bucket_of(topic)];
    InterestSet::Bucket bucket = place ? *place : InterestSet::Bucket();
    std::erase_if(bucket, [&](const auto& other) { return InterestSet::key_of(other) == topic; });
    InterestSet::Group group{.claim = dataplane::Claim::wait, .takes_all = true};
    if (!filters.empty()) {
        group.filters.emplace(nullptr, std::move(filters), std::vector<std::uint32_t>(), 1);
    }
    bucket.push_back(std::make_shared<InterestSet::Topic>(
        InterestSet::Topic{topic.first, std::string(topic.second), {group}}));
    std::ranges::sort(bucket, {}, InterestSet::key_of);
    place = std::make_shared<InterestSet::Bucket>(std::move(bucket));
    return others;
}

Worker::Listener::Listener(Worker& owner)
    : Job(owner.pipeline_.context().scheduler), worker(owner),
      subscriber(owner.pipeline_.subscriptions(), 0, *this) {}

void Worker::Listener::run() {
    while (const auto delivery = subscriber.next()) {
        const auto* frames = std::get_if<dataplane::Delivery::Frames>(&delivery->item);
        for (Bytes rest = frames != nullptr ? frames->slice.bytes : Bytes(); !rest.empty();) {
            const std::optional<wire::Frame> frame = wire::Frame::parse(rest);
            require(frame && frame->topic() == "t");
            require(frame->size() <= rest.size() || frames->slice.buffer->next);
            worker.were_properties_valid &= wire::are_valid_properties(frame->properties());
            const Bytes part = rest.first(std::min(frame->size(), rest.size()));
            if (!frame->is_telemetry()) {
                worker.bodies.append(text_of(part.subspan(frame->head_bytes()))).append(1, '\n');
            }
            rest = rest.subspan(part.size());
        }
    }
}

Worker::Worker(dataplane::ForwardingTable table)
    : table_(std::move(table)),
      pipeline_({.run = own_run, .shards = 1, .memory_bytes = 16 * mib, .subscriptions_max = 16}, 0,
                queues_, *this) {
    table_.by_worker = {std::make_shared<InterestSet>()};
    pipeline_.context().now = now_;
    require(listener_.subscriber.subscribe(1, {"t"}, wire::WhenBehind::wait).empty());
    settle();
}

// Whatever the input was, all its buffers must be back in their pools, unless a queue keeps them.
Worker::~Worker() {
    listener_.subscriber.close();
    table_.hops.clear();
    table_.destinations.clear();
    std::shared_ptr<const dataplane::ForwardingTable> alone =
        std::make_shared<dataplane::ForwardingTable>(table_);
    pipeline_.install(alone);
    settle(std::chrono::seconds(10));
    settle(std::chrono::seconds(10));
    const dataplane::Memory& memory = pipeline_.context().memory;
    require(memory.received.used_bytes() + memory.headers.used_bytes() == 0);
    require(memory.published.used_bytes() == 0 || pipeline_.context().counters.queues.get() > 0 ||
            pipeline_.journal().holds_frames());
    pipeline_.context().mailbox.close();
}

void Worker::settle(Duration elapsed) {
    constexpr int polls_max = 100'000;
    now_ += elapsed;
    for (int polls = 0; shared_ring().poll() + pipeline_.poll(now_) + notices_.size() > 0;
         ++polls) {
        require(polls < polls_max);
        for (; !notices_.empty(); notices_.pop_front()) {
            take(notices_.front());
        }
    }
}

void Worker::retire(dataplane::Task& task) {
    task.close("the input has ended");
    settle();
    require(has_retired_);
}

void Worker::take(const dataplane::Notice& notice) {
    has_retired_ |= std::holds_alternative<dataplane::notice::Retired>(notice);
    if (const auto* control_record = std::get_if<dataplane::notice::ControlRecord>(&notice)) {
        on_control_record(text_of(BufferRef(control_record->buffer, false)->bytes()));
    } else if (const auto* subscription = std::get_if<dataplane::notice::Subscribed>(&notice)) {
        grant(*subscription);
    }
}

// Selectors have a target of their own, so here each passes every frame.
void Worker::grant(const dataplane::notice::Subscribed& subscription) {
    static const auto any_frame = dataplane::selector::Filter::compile("").filter;
    auto& filters = filters_[{subscription.tenant, std::string(subscription.topic.view())}];
    if (BufferRef(subscription.filter, false)) {
        filters.push_back({subscription.number, any_frame});
    }
    table_.by_worker = {std::make_shared<InterestSet>(interest_in(
        *table_.by_worker[0], {subscription.tenant, subscription.topic.view()}, filters))};
    std::shared_ptr<const dataplane::ForwardingTable> table =
        std::make_shared<dataplane::ForwardingTable>(table_);
    pipeline_.install(table);
    pipeline_.subscriptions().start({subscription.number});
    pipeline_.subscriptions().confirm(subscription.number, "");
}

gateway::ClientSession::Setup Visitor::setup() {
    auto [own, gateways] = socket_pair();
    socket_ = std::move(own);
    return {{worker_.pipeline(), 1, shared_ring()},
            {std::move(gateways)},
            {.access = {.has_namespaces = true}}};
}

void Visitor::send(std::string_view bytes) {
    ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    worker_.settle();
}

void Visitor::receive() {
    static std::array<char, 64 * kib> buffer;
    for (ssize_t count = 0;
         (count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;
         worker_.settle()) {
        received.append(buffer.data(), count);
    }
}

bool Visitor::converse(dataplane::Task& connection, const std::vector<std::string_view>& pieces) {
    for (const std::string_view piece : pieces) {
        send(piece);
    }
    receive();
    const bool was_faultless = !connection.eviction();
    worker_.settle(std::chrono::seconds(1));
    receive();
    socket_ = {};
    worker_.retire(connection);
    return was_faultless;
}

} // namespace trunkline::fuzz
