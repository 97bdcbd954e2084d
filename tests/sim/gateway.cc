#include "tests/sim/gateway.hh"

#include "base/overloaded.hh"
#include "gateway/startup.hh"

namespace trunkline::sim {
namespace {

/// Packets that come within this time share a turn.
constexpr Duration reaction_time = 200us;
constexpr Duration compile_time = 300ms;
constexpr Duration sync_time = 2ms;

} // namespace

Gateway::Gateway(Network& network, const gateway::Config& config, const HostPort& address,
                 Dial dial, const ctrl::TopicSet& earlier_topics, Disk& disk)
    : network_(network), config_(config), dial_(std::move(dial)),
      mesh_({config,
             {config.regionname, config.agentname, "default", true},
             network.random()() | 1U,
             {address},
             earlier_topics},
            *this),
      queues_(config.workers, [](unsigned) {}),
      store_(queues_, config.workers, disk,
             {config.store_bytes > 0 ? config.store_bytes : 1024 * mib,
              static_cast<std::uint64_t>(config.store_max_age.count())},
             static_cast<std::uint32_t>(network.random()())) {
    dataplane::Settings settings = gateway::dataplane_settings(config);
    settings.run = run();
    for (unsigned worker = 0; worker < config.workers; ++worker) {
        workers_.emplace_back(settings, worker, queues_).pipeline.context().now = network.now();
    }
    mesh_.restore(ctrl::Recollection::of(store_.store()));
    wake();
}

Gateway::~Gateway() {
    for (Worker& worker : workers_) {
        worker.pipeline.context().mailbox.close();
    }
}

void Gateway::link(Gateway& dialler, Gateway& acceptor, Cable& cable, bool is_inferred) {
    const bool is_metered =
        dialler.config_.meters(acceptor.name()) || acceptor.config_.meters(dialler.name());
    const unsigned base =
        dialler.config_.dataplane_parallel_connections && !is_metered
            ? std::max(dialler.config_.dataplane_shards, acceptor.config_.dataplane_shards)
            : 1;
    const unsigned most = is_metered
                              ? 1
                              : std::max(base, std::min(dialler.config_.net_connections_max,
                                                        acceptor.config_.net_connections_max));
    Stream::Pair control = Stream::connect(dialler.network_, cable, false);
    const auto make_end = [&](Gateway& own, const Gateway& other, unsigned side) {
        const ctrl::Neighbour neighbour{other.mesh_.self().identity,
                                        other.run(),
                                        base,
                                        most,
                                        side == 0,
                                        is_inferred,
                                        is_metered};
        return std::make_shared<Link>(own, neighbour, cable, std::move(control.at(side)));
    };
    const auto near = make_end(dialler, acceptor, 0);
    const auto far = make_end(acceptor, dialler, 1);
    near->far_end = far;
    dialler.attach(acceptor, near);
    acceptor.attach(dialler, far);
}

void Gateway::attach(const Gateway& other, const std::shared_ptr<Link>& link) {
    for (const auto& [run, earlier] : links_) {
        if (earlier->neighbour().identity.node() == other.name()) {
            earlier->close();
        }
    }
    drop_closed_links();
    links_.emplace(other.run(), link);
    mesh_.on_linked(link->neighbour(), network_.now());
    wake();
}

void Gateway::reset_connections() {
    for (const auto& [run, link] : links_) {
        link->close_lanes();
    }
}

void Gateway::drop_closed_links() {
    std::erase_if(links_, [this](const auto& entry) {
        if (entry.second->is_closed()) {
            ++links_lost;
            mesh_.on_unlinked(entry.first);
            closing_.push_back(entry.second);
            closing_.back()->close_lanes();
            next_mesh_poll_ = {};
        }
        return entry.second->is_closed();
    });
    std::erase_if(closing_, [](const auto& link) { return link->is_quiet(); });
}

void Gateway::for_each_link(const std::function<void(Link&)>& visit) {
    for (const auto& [run, link] : links_) {
        visit(*link);
    }
    for (const auto& link : closing_) {
        visit(*link);
    }
}

void Gateway::wake() {
    take_turn_at(network_.now() + reaction_time);
}

void Gateway::take_turn_at(Time time) {
    time = std::max(time, paused_until_);
    if (time < *next_turn_) {
        *next_turn_ = time;
        network_.at(time, [this, time, weak = std::weak_ptr(next_turn_)] {
            if (const auto due = weak.lock(); due && *due == time) {
                *due = never;
                take_turn();
            }
        });
    }
}

void Gateway::take_turn() {
    const Time now = network_.now();
    if (now < paused_until_) {
        wake();
        return;
    }
    for_each_link(&Link::serve);
    drop_closed_links();
    bool has_work = poll_store();
    has_work |= poll_workers();
    if (std::exchange(is_installing_, false)) {
        mesh_.on_installed();
        next_mesh_poll_ = {};
    }
    if (now >= next_mesh_poll_) {
        next_mesh_poll_ = never;
        const Time due = std::min({calls_.poll(now), mesh_.poll(now), watchdog_.poll(now)});
        next_mesh_poll_ = std::min(next_mesh_poll_, due);
        has_work = poll_workers() || is_installing_;
    }
    Time next =
        has_work ? now : std::min(next_mesh_poll_, std::max(store_due_, store_rests_until_));
    for (const Worker& worker : workers_) {
        next = std::min(next, worker.pipeline.next_tick());
    }
    for_each_link([&](Link& link) { next = std::min(next, link.drive()); });
    take_turn_at(std::max(next, now + reaction_time));
}

/// Returns whether it did anything.
bool Gateway::poll_store() {
    const Time now = network_.now();
    if (now < std::max(store_due_, store_rests_until_)) {
        return false;
    }
    const bool has_worked = store_.poll(now.time_since_epoch() / 1ms) || !store_work_.empty();
    mesh_.on_store(store_summary());
    for (const auto& [work, done] : std::exchange(store_work_, {})) {
        std::string error;
        try {
            work(store_.store());
        } catch (const std::runtime_error& failure) {
            error = failure.what();
        }
        mesh_.on_store(store_summary());
        done(error);
        next_mesh_poll_ = {};
    }
    store_due_ = now + sync_time;
    store_rests_until_ =
        has_worked || store_.has_unsent() || !store_work_.empty() ? now : now + 100ms;
    return has_worked;
}

void Gateway::use_store(StoreWork work, StoreDone done) {
    store_work_.emplace_back(std::move(work), std::move(done));
    store_rests_until_ = {};
    wake();
}

/// Returns whether they have more to do.
bool Gateway::poll_workers() {
    constexpr int rounds_max = 8;
    bool has_work = true;
    for (int round = 0; has_work && round < rounds_max; ++round) {
        has_work = false;
        for (Worker& worker : workers_) {
            worker.pipeline.poll(network_.now());
            has_work |= worker.pipeline.context().mailbox.flush();
            worker.pipeline.context().store.flush();
            if (queues_.store().requests(worker.pipeline.context().worker).depth() > 0) {
                store_rests_until_ = {};
            }
            for (; !worker.notices.empty(); worker.notices.pop_front()) {
                on_notice(worker.pipeline.context().worker, worker.notices.front());
            }
        }
        has_work |= std::ranges::any_of(
            workers_, [](const Worker& worker) { return worker.pipeline.has_work(); });
    }
    return has_work;
}

void Gateway::on_notice(unsigned worker, const dataplane::Notice& notice) {
    using namespace dataplane::notice;
    std::visit(
        Overloaded{
            [&](const Retired& retired) {
                for_each_link([&](Link& link) { link.on_lane_retired(retired.task); });
            },
            [&](const LaneUp& up) { for_each_link([&](Link& link) { link.on_lane_up(up.lane); }); },
            [](const ControlRecord& record) { intrusive_ptr_release(record.buffer); },
            [&](const Echoed& echoed) { mesh_.on_echo(echoed); },
            [&](const Subscribed& subscribed) {
                const BufferRef filter(subscribed.filter, false);
                mesh_.on_subscribed(worker, subscribed, filter ? text_of(filter->bytes()) : "");
            },
            [&](const Filled& filled) { mesh_.on_filled(filled); },
            [&](const Published& published) { mesh_.on_published(published); },
            [&](const Unsubscribed& unsubscribed) { mesh_.on_unsubscribed(unsubscribed.key); },
        },
        notice);
    next_mesh_poll_ = {};
}

void Gateway::on_message(ctrl::RunId neighbour, const proto::LinkMessage& message) {
    if (!mesh_.on_message(neighbour, message, network_.now())) {
        throw std::logic_error(name() + " was sent a malformed message");
    }
    next_mesh_poll_ = {};
}

std::string Gateway::path_to(const Gateway& other) const {
    std::string names;
    const auto peer = mesh_.peers().all().find(other.run());
    if (peer != mesh_.peers().all().end() && peer->second.reach == dataplane::Reach::routed) {
        for (const ctrl::RunId hop : peer->second.path) {
            const std::string name = mesh_.name_of(hop);
            names.append(names.empty() ? "" : " ").append(name, 0, name.find('_'));
        }
    }
    return names;
}

std::uint64_t
Gateway::sum(const std::function<std::uint64_t(const dataplane::Context&)>& figure) const {
    std::uint64_t total = 0;
    for (const Worker& worker : workers_) {
        total += figure(worker.pipeline.context());
    }
    return total;
}

void Gateway::send(ctrl::RunId neighbour, const proto::LinkMessage& message) {
    links_.at(neighbour)->send(message);
}

routing::LaneTotals Gateway::totals(ctrl::RunId neighbour) {
    return links_.at(neighbour)->totals();
}

void Gateway::want_lanes(ctrl::RunId neighbour, unsigned count) {
    links_.at(neighbour)->want_lanes(count);
}

void Gateway::hang_up(ctrl::RunId neighbour, const std::string& /*reason*/) {
    links_.at(neighbour)->close();
}

void Gateway::dial(const HostPort& address, ctrl::RunId expected) {
    dial_(address, expected);
}

void Gateway::send_to_worker(unsigned worker, dataplane::Command command) {
    pipeline(worker).execute(command);
}

void Gateway::broadcast(const dataplane::Command& command, Results done) {
    const auto execute = [this, command] {
        std::vector results(workers_.size(), command);
        for (unsigned worker = 0; worker < results.size(); ++worker) {
            pipeline(worker).execute(results[worker]);
        }
        wake();
        return results;
    };
    if (!done) {
        execute();
        return;
    }
    network_.at(network_.now(), [execute, done, life = std::weak_ptr(next_turn_)] {
        if (!life.expired()) {
            done(execute());
        }
    });
}

void Gateway::install(std::shared_ptr<const dataplane::ForwardingTable> table) {
    for (Worker& worker : workers_) {
        auto held = table;
        worker.pipeline.install(held);
    }
    is_installing_ = true;
}

void Gateway::compile(ctrl::Compilation compilation) {
    const Duration takes = compilation.is_quick ? reaction_time : compile_time;
    network_.at(network_.now() + takes, [this, job = std::move(compilation)] {
        if (!job.owner.expired()) {
            job.work();
            job.done();
            next_mesh_poll_ = {};
            wake();
        }
    });
}

void Gateway::on_routed(proto::RoutedMessage routed) {
    if (routed.has_packet()) {
        calls_.on_packet(routed.source(), routed.packet(), network_.now());
    } else {
        watchdog_.on_routed(routed, network_.now());
    }
}

} // namespace trunkline::sim
