#include "nic/dpdk/worker_queue.hh"

#include "base/os/random.hh"
#include "nic/dpdk/reception.hh"

#include <rte_lcore.h>
#include <rte_prefetch.h>

namespace trunkline::nic::dpdk {
namespace {

constexpr std::size_t bursts_per_call = 8;
constexpr std::size_t timers_per_call = 64;
constexpr std::size_t prefetch_distance = 3;
constexpr unsigned dial_port_count = 16384;

} // namespace

WorkerQueue::WorkerQueue(const Settings& settings, const Interface& interface, Device& device,
                         const HandOff& hand_off, unsigned worker)
    : interface_(interface), udp_port_(settings.udp_port),
      window_bytes_max_(settings.window_bytes_max), device_(device), hand_off_(hand_off),
      worker_(worker), egress_(device, hand_off, worker, counters_),
      sender_(interface_, device, egress_, counters_), outboxes_(hand_off.workers()),
      dials_(random_u64()) {
    udp_senders_.reserve(settings.udp_senders);
}

void WorkerQueue::enter_thread() {
    // An lcore id gives the thread its cache of buffers. Past DPDK's limit it works without one.
    if (rte_lcore_id() == LCORE_ID_ANY) {
        rte_thread_register();
    }
    now_ = Clock::now();
}

void WorkerQueue::leave_thread() {
    if (!is_parked()) {
        end_lanes("closed");
        egress_.collect();
        egress_.flush();
        drop_packets();
    }
    if (rte_lcore_id() != LCORE_ID_ANY && rte_lcore_id() != rte_get_main_lcore()) {
        if (!is_parked()) {
            device_.pool().flush_cache();
        }
        rte_thread_unregister();
    }
}

std::size_t WorkerQueue::receive(Time now) {
    now_ = now;
    follow_recall();
    if (is_parked()) [[unlikely]] {
        return 0;
    }
    follow_link();
    std::size_t work = receive_from_device();
    work += receive_from_workers() + receive_from_kernel();
    // Timers come last: an acknowledgement that was waiting may have cancelled one.
    return work + run_timers();
}

std::size_t WorkerQueue::transmit(Time now) {
    now_ = now;
    is_held_back_ = false;
    if (is_parked()) [[unlikely]] {
        return 0;
    }
    announce_if_due();
    std::size_t work = egress_.flush();
    for (std::size_t round = 0; round < bursts_per_call && egress_.is_empty(); ++round) {
        egress_.collect();
        const std::size_t from_lanes = serve_lanes();
        if (from_lanes + serve_udp_senders() == 0 && egress_.is_empty()) {
            break;
        }
        work += egress_.flush();
    }
    is_held_back_ = is_held_back_ || !egress_.is_empty();
    return work;
}

Time WorkerQueue::next_deadline() const {
    // Nothing tells when a full queue has room again, so that is left to the worker's naps.
    if (!is_held_back_ && (schedule_.has_line() || !egress_.is_empty())) {
        return now_;
    }
    Time deadline = std::min({schedule_.next_deadline(), sender_.next_deadline(), announce_at_});
    for (const UdpSender* sender : udp_senders_) {
        deadline = std::min(deadline, is_held_back_ ? never : sender->next_deadline(now_));
    }
    return deadline;
}

std::unique_ptr<LaneStream> WorkerQueue::make_stream(std::uint64_t local_id,
                                                     std::uint64_t remote_id,
                                                     std::optional<Endpoint> remote,
                                                     const reliable::Keying& keying) {
    // A port for each dialled lane lets RSS and ECMP spread them. No two workers share one.
    std::uint16_t local_port = udp_port_;
    if (remote) {
        const unsigned workers = hand_off_.workers();
        const std::uint64_t slot = dials_.fetch_add(1) % (dial_port_count / workers);
        local_port = static_cast<std::uint16_t>(dial_port_first + slot * workers + worker_);
    }
    const reliable::Settings settings{.local_id = local_id,
                                      .remote_id = remote_id,
                                      .remote = remote,
                                      .datagram_bytes_max = sender_.datagram_bytes_max(),
                                      .window_bytes_max = window_bytes_max_,
                                      .seed = random_u64(),
                                      .keying = keying};
    return std::make_unique<Lane>(*this, settings, local_port, counters_.reliable);
}

std::unique_ptr<DatagramSender> WorkerQueue::make_sender(const UdpTarget& target) {
    return std::make_unique<UdpSender>(*this, sender_, target,
                                       Endpoint{interface_.ip, target.from_port});
}

bool WorkerQueue::join(Lane& lane) {
    if (!schedule_.add(lane)) {
        return false;
    }
    lane.connection().start(now_);
    schedule_.line_up(lane);
    return true;
}

void WorkerQueue::leave(Lane& lane) {
    for (std::size_t round = 0; round < bursts_per_call && egress_.is_empty(); ++round) {
        const auto taken = sender_.take_burst(lane.connection(), lane.local_port(), now_);
        egress_.flush();
        if (taken != burst_packets) {
            break;
        }
    }
    lane.connection().close();
    sender_.take_burst(lane.connection(), lane.local_port(), now_);
    egress_.flush();
    schedule_.remove(lane);
}

WorkerQueue::Listener* WorkerQueue::listener_on(std::uint16_t udp_port) {
    const auto found = std::ranges::find(listeners_, udp_port, &Listener::udp_port);
    return found != listeners_.end() ? &*found : nullptr;
}

unsigned WorkerQueue::owner_of(const Datagram& datagram) {
    if (const Listener* listener = listener_on(datagram.to_port)) {
        return listener->worker;
    }
    const auto id = reliable::lane_id_of(datagram.payload());
    return id ? *id % hand_off_.workers() : worker_;
}

std::size_t WorkerQueue::receive_from_device() {
    std::size_t total = 0;
    for (std::size_t round = 0; hand_off_.has_queue(worker_) && round < bursts_per_call; ++round) {
        Burst burst;
        const Packets packets = Packets(burst).first(device_.receive(worker_, burst));
        if (packets.empty()) {
            break;
        }
        join_chains(packets);
        counters_.packets_in.add(packets.size());
        counters_.bytes_in.add(bytes_in(packets));
        handle_burst(packets, Source::device);
        total += packets.size();
        if (packets.size() < burst.size()) {
            break;
        }
    }
    return total;
}

std::size_t WorkerQueue::receive_from_workers() {
    const std::size_t rounds = std::max<std::size_t>(bursts_per_call / hand_off_.queues(), 1);
    std::size_t total = 0;
    for (unsigned queue = 0; queue < hand_off_.queues(); ++queue) {
        for (std::size_t round = 0; queue != worker_ && round < rounds; ++round) {
            Burst burst;
            const std::size_t count = hand_off_.inbound(queue, worker_).pop(burst);
            if (count == 0) {
                break;
            }
            handle_burst(Packets(burst).first(count), Source::worker);
            total += count;
        }
    }
    return total;
}

std::size_t WorkerQueue::receive_from_kernel() {
    Burst burst;
    const std::size_t count = worker_ == 0 ? hand_off_.from_kernel().pop(burst) : 0;
    if (count != 0) [[unlikely]] {
        handle_burst(Packets(burst).first(count), Source::device);
    }
    return count;
}

void WorkerQueue::handle_burst(Packets packets, Source source) {
    std::size_t spent = 0;
    for (std::size_t i = 0; i < packets.size(); ++i) {
        if (i + prefetch_distance < packets.size()) {
            rte_prefetch0(data_of(packets[i + prefetch_distance]));
        }
        if (handle_packet(packets[i], source)) {
            packets[spent++] = packets[i];
        }
    }
    free_packets(packets.first(spent));
    last_lane_ = nullptr;
    if (std::exchange(has_outboxed_, false)) {
        for (unsigned worker = 0; worker < outboxes_.size(); ++worker) {
            flush_outbox(worker);
        }
    }
}

/// Returns false if the packet now belongs to another worker.
bool WorkerQueue::handle_packet(rte_mbuf* packet, Source source) {
    const Reception reception = reception_of(*packet);
    const Packet parsed = parse(interface_, frame_of(packet), reception);
    if (const auto* datagram = std::get_if<Datagram>(&parsed)) [[likely]] {
        const bool is_shared = source == Source::device && hand_off_.workers() > 1;
        if (const unsigned owner = is_shared ? owner_of(*datagram) : worker_; owner != worker_) {
            pass_on(owner, packet);
            return false;
        }
        handle_datagram(*datagram, reception.is_datagram_sound);
    } else if (const auto* heard = std::get_if<Discovery>(&parsed)) {
        handle_discovery(*heard, packet, source);
    } else if (const auto* query = std::get_if<GroupQuery>(&parsed)) {
        sender_.answer(*query);
    } else if (const auto* echo = std::get_if<EchoRequest>(&parsed)) {
        sender_.answer(*echo);
    } else {
        counters_.drops[std::get<Drop>(parsed)].add();
    }
    return true;
}

Lane* WorkerQueue::lane_of(const Datagram& datagram) {
    const auto id = reliable::lane_id_of(datagram.payload());
    Lane* lane = last_lane_;
    if (lane == nullptr || lane->id != id) {
        lane = id ? static_cast<Lane*>(schedule_.find(*id)) : nullptr;
    }
    return lane != nullptr && lane->local_port() == datagram.to_port ? lane : nullptr;
}

void WorkerQueue::handle_datagram(const Datagram& datagram, bool is_verified) {
    const Listener* const listener = listener_on(datagram.to_port);
    DatagramSink* const sink = listener != nullptr ? listener->sink : nullptr;
    // A lane checks a tag, which makes a pass for the checksum needless.
    if (Lane* const lane = sink == nullptr ? lane_of(datagram) : nullptr) {
        lane->connection().handle_datagram(now_, datagram.from(), datagram.payload());
        if (lane != std::exchange(last_lane_, lane)) {
            schedule_.line_up(*lane);
            lane->wake();
        }
    } else if (const auto fault = is_verified ? std::nullopt : checksum_fault(datagram)) {
        counters_.drops[*fault].add();
    } else if (sink != nullptr) {
        sink->on_datagram(datagram.from(), datagram.payload());
    } else {
        counters_.drops[Drop::unknown_lane].add();
    }
}

void WorkerQueue::handle_discovery(const Discovery& heard, rte_mbuf* packet, Source source) {
    if (source == Source::device) {
        if (heard.is_request && heard.is_for_us) {
            sender_.answer(heard);
        }
        // Whichever worker asked, the reply lands on any queue, and each has its own cache.
        for (unsigned worker = 0; worker < hand_off_.workers(); ++worker) {
            if (worker == worker_) {
                continue;
            }
            if (rte_mbuf* copy = rte_pktmbuf_copy(packet, packet->pool, 0, packet->data_len)) {
                pass_on(worker, copy);
            } else {
                counters_.drops[Drop::hand_off_full].add();
            }
        }
    }
    sender_.learn(heard, now_);
}

void WorkerQueue::pass_on(unsigned worker, rte_mbuf* packet) {
    // Each packet of a burst adds at most one to an outbox.
    Outbox& outbox = outboxes_[worker];
    outbox.packets[outbox.count++] = packet;
    has_outboxed_ = true;
}

void WorkerQueue::flush_outbox(unsigned worker) {
    Outbox& outbox = outboxes_[worker];
    const Packets packets = Packets(outbox.packets).first(std::exchange(outbox.count, 0));
    if (packets.empty()) {
        return;
    }
    // Waiting for one slow worker would stop the lanes of all the others.
    const std::size_t taken = hand_off_.inbound(worker_, worker).push(packets);
    counters_.hand_offs.add(taken);
    counters_.drops[Drop::hand_off_full].add(packets.size() - taken);
    free_packets(packets.subspan(taken));
    hand_off_.wake(worker);
}

std::size_t WorkerQueue::run_timers() {
    if (now_ >= sender_.next_deadline()) {
        sender_.handle_timeout(now_);
    }
    // A lane gets its next deadline after its turn, so one that cannot send does not spin.
    std::size_t fired = 0;
    for (; fired < timers_per_call; ++fired) {
        auto* const lane = static_cast<Lane*>(schedule_.take_due(now_));
        if (lane == nullptr) {
            break;
        }
        lane->connection().handle_timeout(now_);
        schedule_.line_up(*lane);
        if (!lane->end_reason().empty()) {
            lane->wake();
        }
    }
    return fired;
}

/// Gives lanes their turns, of up to a burst each, until a burst has come together.
std::size_t WorkerQueue::serve_lanes() {
    std::size_t packets = 0;
    while (packets < burst_packets && schedule_.has_line()) {
        auto& lane = static_cast<Lane&>(*schedule_.first_in_line());
        const std::size_t room_before = lane.writable();
        const auto taken = sender_.take_burst(lane.connection(), lane.local_port(), now_);
        if (!taken) {
            is_held_back_ = true;
            break;
        }
        schedule_.end_turn();
        if (*taken == burst_packets) {
            schedule_.line_up(lane);
        }
        // Its writer need not wait for an acknowledgement, which a busy peer sends late.
        if (lane.writable() > room_before) {
            lane.wake();
        }
        schedule_.set_deadline(lane, lane.connection().next_deadline());
        packets += *taken;
    }
    return packets;
}

/// Gives UDP senders their turns likewise, so that they and the lanes share a full device evenly.
std::size_t WorkerQueue::serve_udp_senders() {
    const bool is_link_up = device_.link().is_up();
    std::size_t packets = 0;
    for (std::size_t left = udp_senders_.size();
         left > 0 && packets < burst_packets && egress_.room() >= 2 * burst_packets; --left) {
        next_udp_sender_ = (next_udp_sender_ + 1) % udp_senders_.size();
        packets += udp_senders_[next_udp_sender_]->take_turn(now_, is_link_up);
    }
    return packets;
}

} // namespace trunkline::nic::dpdk
