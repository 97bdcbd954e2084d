#include "ctrl/link/link_lanes.hh"

#include "base/event/log.hh"
#include "base/os/random.hh"
#include "ctrl/link/link.hh"
#include "dataplane/forward/lane.hh"
#include "nic/dpdk/port.hh"
#include "nic/uring/stream.hh"

#include <netinet/tcp.h>

#include <ranges>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;

constexpr nic::uring::Stream::Sizes stream_sizes{.receive_bytes = 512 * kib,
                                                 .send_bytes = 272 * kib};
constexpr int socket_unsent_bytes_max = 256 * kib;

/// How long a new DPDK lane may stay silent, beyond a few round trips.
constexpr Duration dpdk_patience = 1s;

// As many as the end with more shards has, so that every shard has a lane that both ends serve on
// the shard's own worker.
unsigned base_lanes(const Config& config, const proto::Hello& peer) {
    if (!config.dataplane_parallel_connections || peer.lanes_wanted() == 0) {
        return 1;
    }
    return std::clamp<unsigned>(peer.lanes_wanted(), config.dataplane_shards, wire::shards_max);
}

std::optional<IpAddress> dpdk_ip_of(const proto::Hello& peer) {
    const Bytes bytes = bytes_of(peer.dpdk_ip());
    return bytes.size() == sizeof(IpAddress) ? std::optional(load<IpAddress>(bytes.data()))
                                             : std::nullopt;
}

bool can_use_dpdk(const Host& host, const proto::Hello& peer) {
    const std::optional<IpAddress> ip = dpdk_ip_of(peer);
    return host.dpdk != nullptr && ip && ip->is_ipv4() == host.dpdk->address().ip.is_ipv4();
}

// NATs forget UDP too soon for a metered link's keep-alives.
LaneSet lane_set_for(const Host& host, const proto::Hello& peer, bool is_metered) {
    const Config& config = host.config;
    if (is_metered) {
        return {1, 1, false, config.redial_max, random_u64()};
    }
    const unsigned base = base_lanes(config, peer);
    const unsigned most = config.dataplane_parallel_connections
                              ? std::min(config.net_connections_max, peer.lanes_max())
                              : 1;
    return {base, std::max(base, most), can_use_dpdk(host, peer), config.redial_max, random_u64()};
}

/// A kernel that lacks it, or does not allow it, keeps its default.
void ask_for_bbr(int socket) {
    constexpr std::string_view name = "bbr";
    ::setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(), name.size());
}

/// Each attempt at a lane has a TLS session of its own, so no two have the same keys.
nic::reliable::Keying keying_from(const tls::Session& session, const Config& config) {
    const bool is_dialler = session.role() == tls::Role::dialler;
    constexpr std::string_view label = "EXPORTER-trunkline-lane-packets";
    const cipher::Secret diallers = session.export_secret(label, tls::Role::dialler);
    const cipher::Secret acceptors = session.export_secret(label, tls::Role::acceptor);
    return {is_dialler ? diallers : acceptors, is_dialler ? acceptors : diallers,
            config.tls_rekey_records};
}

} // namespace

LinkLanes::LinkLanes(Link& link)
    : link_(link), host_(link.host_),
      set_(lane_set_for(host_, link.peer_hello_, link.is_metered())),
      complete_by_(Clock::now() + 3 * host_.config.handshake_timeout) {}

void LinkLanes::want(unsigned count) {
    wanted_here_ = count;
    proto::LinkMessage message;
    message.mutable_lanes_wanted()->set_count(count);
    send_message(*link_.liveness_, message);
}

unsigned LinkLanes::wanted() const {
    return std::clamp(std::max(wanted_here_, wanted_by_peer_), set_.base(), set_.limit());
}

void LinkLanes::poll(Time now) {
    const Duration patience = dpdk_patience + 4 * link_.round_trip().value_or(0s);
    for (const LaneSet::Closure& closure : set_.plan_closures(now, patience)) {
        host_.dataplane.send_to_task(closure.task,
                                     dataplane::command::Close{std::string(closure.reason)});
    }
    if (link_.target()) {
        set_.want(wanted());
        for (const std::uint64_t serial :
             set_.plan_dials(now, host_.dpdk != nullptr && host_.dpdk->is_up())) {
            dial(serial);
        }
    }
}

std::uint64_t LinkLanes::new_dpdk_id(const LaneSet::Lane& lane) const {
    return lane.transport == Transport::dpdk
               ? host_.dpdk->new_lane_id(host_.dataplane.settings().owner_of(lane.index))
               : 0;
}

void LinkLanes::dial(std::uint64_t serial) {
    const LaneSet::Lane& lane = set_.lanes().at(serial);
    const std::uint64_t dpdk_id = new_dpdk_id(lane);
    proto::Hello hello;
    hello.set_purpose(proto::Hello::LANE);
    hello.set_lane_serial(serial);
    hello.set_lane_index(lane.index);
    hello.set_dpdk_lane_id(dpdk_id);
    link_.dial(std::move(hello), [this, serial, dpdk_id](const OpenedConnection& opened) {
        if (opened.error.empty()) {
            start(serial, opened, dpdk_id);
        } else {
            on_ended(serial, opened.error);
        }
    });
}

void LinkLanes::accept(const OpenedConnection& opened) {
    const std::uint64_t serial = opened.hello.lane_serial();
    const Transport transport =
        opened.hello.dpdk_lane_id() != 0 ? Transport::dpdk : Transport::uring;
    if (!set_.accept(serial, opened.hello.lane_index(), transport)) {
        LinkOpener::refuse(*opened.connection, "the link has no room for this lane");
        return;
    }
    proto::Hello hello;
    hello.set_dpdk_lane_id(new_dpdk_id(set_.lanes().at(serial)));
    link_.opener_.answer(*opened.connection, hello);
    start(serial, opened, hello.dpdk_lane_id());
}

void LinkLanes::start(std::uint64_t serial, const OpenedConnection& opened, std::uint64_t dpdk_id) {
    link_.tune(*opened.connection);
    std::optional<tls::Handover> parts = opened.connection->release();
    if (!parts) {
        on_ended(serial, "its socket would not take the hello");
        return;
    }
    dataplane::Dataplane& dataplane = host_.dataplane;
    const unsigned worker = dataplane.settings().owner_of(set_.lanes().at(serial).index);
    const dataplane::Placement placement = dataplane.place(worker);
    std::unique_ptr<nic::Stream> stream;
    const Counter* key_updates = nullptr;
    if (dpdk_id != 0) {
        const Endpoint peer{dpdk_ip_of(link_.peer_hello_).value(),
                            static_cast<std::uint16_t>(link_.peer_hello_.dpdk_udp_port())};
        auto sealed = host_.dpdk->queue(worker).make_stream(
            dpdk_id, opened.hello.dpdk_lane_id(),
            link_.target() ? std::optional(peer) : std::nullopt,
            keying_from(*parts->session, host_.config));
        parts->session.reset();
        key_updates = &sealed->key_updates();
        stream = std::move(sealed);
    } else {
        limit_unsent_bytes(parts->socket.get(), socket_unsent_bytes_max);
        ask_for_bbr(parts->socket.get());
        auto socket = std::make_unique<nic::uring::Stream>(placement.uring,
                                                           std::move(parts->socket), stream_sizes);
        parts->session->move_to(*socket);
        key_updates = &parts->session->key_updates();
        stream = std::move(socket);
    }

    const bool compresses = link_.is_metered() && link_.peer_hello_.expands();
    const auto lane = std::make_shared<dataplane::Lane>(
        placement.pipeline, placement.id, std::move(stream), std::move(parts->session),
        compresses ? std::make_unique<dataplane::Compressor>() : nullptr);
    set_.on_started(serial, {lane->id(), worker}, Clock::now());
    running_.emplace(serial, Running{lane.get(), key_updates});
    dataplane.adopt(lane, [weak = link_.weak_from_this(), serial](const dataplane::Task&) {
        if (const auto link = weak.lock(); link && link->state() != Link::State::closed) {
            link->lanes().on_retired(serial);
        }
    });
}

bool LinkLanes::on_up(dataplane::TaskId task) {
    const std::optional<std::uint64_t> serial = set_.serial_of(task);
    if (serial) {
        set_.on_up(*serial);
        complete_by_ = set_.is_complete() ? Time{} : complete_by_;
        link_.observer_.on_lanes_changed(link_);
    }
    return serial.has_value();
}

void LinkLanes::retire(const Running& running) {
    retired_ += running.totals();
    retired_.backlog = 0;
}

void LinkLanes::on_retired(std::uint64_t serial) {
    const Running running = running_.extract(serial).mapped();
    retire(running);
    on_ended(serial, std::string(running.lane->close_reason()));
}

void LinkLanes::on_ended(std::uint64_t serial, const std::string& reason) {
    const LaneSet::Lane lane = set_.lanes().at(serial);
    set_.on_ended(serial, Clock::now());
    if (!lane.is_up || (!lane.is_closing && lane.index < set_.base())) {
        const std::string error = std::string(name_of(lane.transport)) + " lane: " + reason;
        const bool is_news = std::exchange(last_error_, error) != error && reason != closed_by_peer;
        (is_news ? log::warn : log::debug)("link to " + link_.peer().node() + ": " + error);
    }
    // The peer would notice by itself, but on a dead UDP path only after its own timeout.
    proto::LinkMessage message;
    message.mutable_lane_closed()->set_lane_serial(serial);
    send_message(*link_.liveness_, message);
    link_.observer_.on_lanes_changed(link_);
}

void LinkLanes::on_closed_by_peer(std::uint64_t serial) {
    if (const auto found = running_.find(serial); found != running_.end()) {
        host_.dataplane.send_to_task(found->second.lane->id(),
                                     dataplane::command::Close{std::string(closed_by_peer)});
    }
}

void LinkLanes::close_all() {
    for (const auto& [serial, running] : std::exchange(running_, {})) {
        retire(running);
        host_.dataplane.send_to_task(running.lane->id(),
                                     dataplane::command::Close{"its link closed"});
    }
}

LinkLanes::Totals LinkLanes::Running::totals() const {
    return {lane->totals(), key_updates->get()};
}

LinkLanes::Totals LinkLanes::totals() const {
    Totals total = retired_;
    for (const auto& [serial, running] : running_) {
        total += running.totals();
    }
    return total;
}

std::vector<std::string> LinkLanes::faults(Time now) const {
    std::vector<std::string> faults;
    const auto add = [&](std::size_t index, const std::string& what) {
        faults.push_back(std::string("lane ").append(std::to_string(index)) + " to " +
                         link_.peer().node() + what);
    };
    for (const auto& [serial, running] : running_) {
        const LaneSet::Lane& lane = set_.lanes().at(serial);
        if (lane.is_up && !lane.is_closing && running.lane->is_wedged(now)) {
            add(lane.index, " is wedged");
        }
    }
    for (unsigned index = 0; index < set_.base() && now >= complete_by_; ++index) {
        if (set_.serving(index) == nullptr) {
            add(index, " is being rebuilt: " + last_error_);
        }
    }
    return faults;
}

bool LinkLanes::has_fallen_back() const {
    const proto::Hello& peer = link_.peer_hello_;
    const auto is_on_uring = [](const LaneSet::Lane& lane) {
        return lane.is_up && !lane.is_closing && lane.transport == Transport::uring;
    };
    return host_.dpdk != nullptr && !link_.is_metered() &&
           (dpdk_ip_of(peer) || peer.other_dpdk_ip() != 0) &&
           std::ranges::any_of(set_.lanes() | std::views::values, is_on_uring);
}

std::string LinkLanes::transport_note() const {
    if (link_.is_metered()) {
        return host_.dpdk != nullptr ? "it is metered" : "";
    }
    if (host_.dpdk != nullptr && link_.peer_hello_.other_dpdk_ip() != 0) {
        return link_.peer().node() + " runs an older release, whose DPDK lanes do not seal packets";
    }
    const std::optional<IpAddress> peer_ip = dpdk_ip_of(link_.peer_hello_);
    if ((host_.dpdk != nullptr) != peer_ip.has_value()) {
        return (peer_ip ? host_.identity : link_.peer()).node() + " has no DPDK port";
    }
    if (peer_ip && !can_use_dpdk(host_, link_.peer_hello_)) {
        return "one DPDK port has an IPv4 address, and the other an IPv6 address";
    }
    if (!peer_ip || !set_.has_dpdk_failed()) {
        return {};
    }
    if (!host_.dpdk->is_up()) {
        return "the DPDK port's link is down";
    }
    if (link_.target() && !host_.dpdk->has_route_to(*peer_ip)) {
        return "the peer's DPDK address is on another network, and dpdk_router is not set";
    }
    return "UDP does not get through between the DPDK ports";
}

} // namespace trunkline::ctrl
