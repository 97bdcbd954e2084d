#include "ctrl/gateway.hh"

#include "ctrl/admin/admin.hh"
#include "ctrl/clients.hh"
#include "ctrl/link/links.hh"
#include "ctrl/log.hh"
#include "ctrl/startup.hh"
#include "ctrl/state_dir.hh"
#include "dataplane/pipeline.hh"
#include "nic/dpdk/port.hh"
#include "wire/overloaded.hh"
#include "wire/thread.hh"

#include <sys/signalfd.h>

#include <csignal>
#include <thread>

namespace trunkline::ctrl {
namespace {

using namespace std::chrono_literals;
using Backlogs = std::vector<dataplane::Subscriptions::Backlog>;

constexpr Duration tick_interval = 25ms;

/// How long a status waits for the workers' part, so that a stuck one cannot hold it up.
constexpr Duration backlog_patience = 250ms;

/// What every later thread inherits: a place clear of the workers, and signals left to a
/// descriptor.
class Process {
public:
    explicit Process(const Config& config) {
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGINT);
        sigaddset(&signals, SIGTERM);
        ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
        stop_signals_ = wire::Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
        wire::pin_this_thread(spare_cores(config));
        log::start(config.log_level);
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() { log::finish(); }

    int stop_signals() const { return stop_signals_.get(); }

private:
    wire::Descriptor stop_signals_;
};

} // namespace

class Gateway::Parts final : private Mesh::Output {
public:
    explicit Parts(Config config);

    void run();
    const Host& host() const { return host_; }
    void take_status(std::function<void(Status)> done);

private:
    std::unique_ptr<nic::dpdk::Port> open_dpdk_port();
    void take_reports();
    void on_notice(unsigned worker, const dataplane::Notice& notice);
    void poll_soon();
    void poll();
    Status status_with(const Backlogs& backlogs) const;
    void render_status(std::function<void(std::string)> done);

    void send(const std::string& neighbour, const proto::LinkMessage& message) override;
    void install(std::shared_ptr<const dataplane::ForwardingTable> table) override;
    void confirm(unsigned worker, dataplane::SubscriptionKey key, std::string unconfirmed) override;
    void announce(const dataplane::Gap& gap) override;

    const Config config_;
    Process process_{config_};
    const Credentials credentials_ = load_credentials(config_);
    const Time started_at_ = Clock::now();
    StateDir state_dir_{config_.state_dir};
    Refusals refusals_;
    Loop setup_;
    Loop control_;
    std::unique_ptr<nic::dpdk::Port> dpdk_ = open_dpdk_port();
    dataplane::Dataplane dataplane_{dataplane_settings(config_)};
    const Host host_;
    Mesh mesh_;
    Links links_;
    Clients clients_;
    std::optional<Admin> admin_;
    Watch reports_{control_, dataplane_.report_signal()};
    Watch signals_{control_, process_.stop_signals()};
    Timer next_poll_{control_};
    bool is_poll_due_ = false;
};

Gateway::Parts::Parts(Config config)
    : config_(std::move(config)), host_{config_,
                                        credentials_.identity,
                                        credentials_.context ? &*credentials_.context : nullptr,
                                        dpdk_.get(),
                                        dataplane_,
                                        control_,
                                        setup_,
                                        refusals_},
      mesh_({credentials_.identity, config_.workers, config_.unreachable_after,
             config_.dataplane_session_wait, config_.subscribe_timeout},
            *this),
      links_(host_, mesh_, [this] { poll_soon(); }),
      clients_(host_, state_dir_.socket_path(),
               [this](std::function<void(std::string)> done) { render_status(std::move(done)); }) {
    if (config_.admin_port != 0) {
        admin_.emplace(host_,
                       [this](std::function<void(Status)> done) { take_status(std::move(done)); });
    }
}

std::unique_ptr<nic::dpdk::Port> Gateway::Parts::open_dpdk_port() {
    if (config_.dpdk_device.empty()) {
        return nullptr;
    }
    return std::make_unique<nic::dpdk::Port>(dpdk_settings(config_), config_.workers, log_from_dpdk,
                                             [this](unsigned worker) { dataplane_.wake(worker); });
}

void Gateway::Parts::run() {
    dataplane_.start(config_.worker_cores, dpdk_.get());
    std::thread setup_thread([this] {
        wire::name_this_thread("setup");
        setup_.run();
    });
    wire::pin_this_thread({&config_.control_core, 1});
    log::info(credentials_.identity.node() + " is ready for clients on " +
              state_dir_.socket_path().string());

    signals_.when_readable([this] { control_.stop(); });
    take_reports();
    control_.run();

    setup_.stop();
    setup_thread.join();
    dataplane_.stop();
    bool holds_frames = false;
    for (unsigned worker = 0; worker < config_.workers; ++worker) {
        holds_frames |= dataplane_.pipeline(worker).holds_frames();
    }
    links_.say_goodbye(!holds_frames);
    log::info(holds_frames ? "stopped, with frames that were not yet acknowledged" : "stopped");
}

void Gateway::Parts::take_reports() {
    dataplane_.take_reports(
        [this](unsigned worker, const dataplane::Notice& notice) { on_notice(worker, notice); });
    reports_.when_readable([this] { take_reports(); });
    poll_soon();
}

void Gateway::Parts::on_notice(unsigned worker, const dataplane::Notice& notice) {
    using namespace dataplane::notice;
    std::visit(
        Overloaded{
            [](const Retired&) {},
            [&](const LaneUp& up) { links_.on_lane_up(up.lane); },
            [&](const Subscribed& subscribed) {
                mesh_.on_subscribed(worker, subscribed, Clock::now());
            },
            [&](const Unsubscribed& unsubscribed) { mesh_.on_unsubscribed(unsubscribed.key); },
        },
        notice);
}

void Gateway::Parts::poll_soon() {
    if (!std::exchange(is_poll_due_, true)) {
        next_poll_.set({}, [this] { poll(); });
    }
}

void Gateway::Parts::poll() {
    is_poll_due_ = false;
    next_poll_.set(tick_interval, [this] { poll(); });
    const Time now = Clock::now();
    links_.poll(now);
    mesh_.poll(now);
}

void Gateway::Parts::send(const std::string& neighbour, const proto::LinkMessage& message) {
    links_.send(neighbour, message);
}

void Gateway::Parts::install(std::shared_ptr<const dataplane::ForwardingTable> table) {
    dataplane_.install(table, [this] { mesh_.on_installed(); });
}

void Gateway::Parts::confirm(unsigned worker, dataplane::SubscriptionKey key,
                             std::string unconfirmed) {
    dataplane_.submit(worker, [key, names = std::move(unconfirmed)](dataplane::Pipeline& pipeline) {
        pipeline.subscriptions().confirm(key, names);
    });
}

void Gateway::Parts::announce(const dataplane::Gap& gap) {
    dataplane_.submit_to_all(
        [gap](dataplane::Pipeline& pipeline) { pipeline.subscriptions().announce(gap); });
}

void Gateway::Parts::take_status(std::function<void(Status)> done) {
    struct Request {
        explicit Request(Loop& loop) : deadline(loop) {}

        Timer deadline;
        Backlogs backlogs;
        unsigned answers = 0;
        std::function<void(Status)> done;
    };
    const auto request = std::make_shared<Request>(control_);
    request->done = std::move(done);
    const auto finish = [this, &pending = *request] {
        if (pending.done) {
            std::exchange(pending.done, nullptr)(status_with(pending.backlogs));
        }
    };
    request->deadline.set(backlog_patience, finish);
    for (unsigned worker = 0; worker < config_.workers; ++worker) {
        const auto part = std::make_shared<Backlogs>();
        part->reserve(mesh_.local_interests().subscriptions().size());
        dataplane_.submit(
            worker,
            [part](dataplane::Pipeline& pipeline) {
                pipeline.subscriptions().list_backlogs(*part);
            },
            [this, request, part, finish] {
                request->backlogs.insert(request->backlogs.end(), part->begin(), part->end());
                if (++request->answers == config_.workers) {
                    finish();
                }
            });
    }
}

Status Gateway::Parts::status_with(const Backlogs& backlogs) const {
    const Time now = Clock::now();
    Status status{.uptime = now - started_at_, .clients_by_worker = clients_.by_worker()};
    links_.describe(status, now);
    for (const auto& [name, node] : mesh_.nodes()) {
        status.traffic.push_back({name, node.traffic});
    }
    std::map<dataplane::SubscriptionKey, Backlogs::value_type> behind;
    for (const auto& backlog : backlogs) {
        behind.emplace(backlog.key, backlog);
    }
    for (const auto& [key, subscription] : mesh_.local_interests().subscriptions()) {
        const std::string* client = clients_.name_of(key.client);
        const auto& [topic, shard] = subscription.interest;
        status.subscriptions.push_back(
            {client != nullptr ? *client : credentials_.identity.node(),
             shard.takes_all() ? topic : topic + "." + std::to_string(shard.index),
             subscription.when_behind == wire::WhenBehind::drop, behind[key].bytes,
             behind[key].is_slowing});
    }
    return status;
}

void Gateway::Parts::render_status(std::function<void(std::string)> done) {
    take_status([this, reply = std::move(done)](Status status) {
        setup_.post([this, reply, copy = std::move(status)] {
            control_.post([reply, json = render_json(host_, copy)] { reply(json); });
        });
    });
}

Gateway::Gateway(Config config) : parts_(std::make_unique<Parts>(std::move(config))) {}

Gateway::~Gateway() = default;

void Gateway::run() {
    parts_->run();
}

const Host& Gateway::host() const {
    return parts_->host();
}

void Gateway::take_status(std::function<void(Status)> done) {
    parts_->take_status(std::move(done));
}

} // namespace trunkline::ctrl
