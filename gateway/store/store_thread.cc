#include "gateway/store/store_thread.hh"

#include "base/event/log.hh"
#include "base/os/random.hh"
#include "base/os/thread.hh"

#include <sys/eventfd.h>

namespace trunkline::gateway {
namespace {

using namespace std::chrono_literals;

/// An empty file, from before the first thing is stored.
const char* const made_name = "made";

constexpr Duration opening_spacing = 2s;
constexpr Duration upkeep_interval = 100ms;
constexpr Duration resting_interval = 1s;
constexpr Duration telling_spacing = 100ms;
/// So that summing up takes a small share of the time, however many hold frames.
constexpr Duration summing_spacing_per_holder = 20us;

/// What publishers must be slowed or let go for at once.
auto pressure_in(const storage::Summary& summary) {
    return std::pair(summary.fault.empty(),
                     std::ranges::count(summary.held, true, &storage::Summary::Held::is_full));
}

} // namespace

StoreThread::StoreThread(std::filesystem::path path, const Config& config,
                         dataplane::Dataplane& dataplane, Loop& control)
    : path_(std::move(path)), dataplane_(dataplane), control_(control), bytes_(config.store_bytes),
      age_max_(config.store_max_age), requests_(loop_, dataplane.queues().store().signal()) {
    open();
    std::error_code error;
    if (!server_ && std::filesystem::exists(path_, error) &&
        (std::filesystem::exists(path_ / made_name, error) || error)) {
        throw std::runtime_error("cannot open the store in " + path_.string() + ": " + open_fault_ +
                                 "; to start without what it holds, move that folder away");
    }
    if (server_) {
        recollection_ = ctrl::Recollection::of(server_->store());
    }
}

StoreThread::~StoreThread() {
    if (thread_.joinable()) {
        loop_.stop();
        thread_.join();
    }
}

void StoreThread::open() {
    next_opening_ = Clock::now() + opening_spacing;
    try {
        fair_share_bytes_ = folder_.emplace(path_).fair_share_bytes();
        server_.emplace(dataplane_.queues(), dataplane_.settings().workers, *folder_, limits(),
                        static_cast<std::uint32_t>(random_u64()));
        if (!std::filesystem::exists(path_ / made_name)) {
            folder_->create(made_name);
        }
    } catch (const std::runtime_error& error) {
        open_fault_ = error.what();
        server_.reset();
        folder_.reset();
        dataplane_.queues().store().is_failing = true;
    }
}

storage::Store::Limits StoreThread::limits() const {
    return {bytes_ > 0 ? bytes_ : fair_share_bytes_, static_cast<std::uint64_t>(age_max_.count())};
}

void StoreThread::start(OnSummary on_summary) {
    on_summary_ = std::move(on_summary);
    thread_ = std::thread([this] {
        name_this_thread("store");
        take_turn();
        loop_.run();
    });
}

void StoreThread::take_turn() {
    eventfd_t ignored = 0;
    ::eventfd_read(dataplane_.queues().store().signal(), &ignored);
    if (!server_ && Clock::now() >= next_opening_) {
        open();
    }
    if (!server_) {
        tell({.fault = open_fault_});
    }
    next_turn_.set(server_ ? poll() : opening_spacing, [this] { take_turn(); });
    requests_.when_readable([this] { take_turn(); });
}

/// Returns how long it may rest.
Duration StoreThread::poll() {
    const bool has_worked = server_->poll(wall_clock_ms());
    const storage::Store& store = server_->store();
    const Time now = Clock::now();
    bool is_told = false;
    if (now - summed_at_ >= summing_spacing_per_holder * store.holders().size()) {
        summed_at_ = now;
        storage::Summary summary = store.summary();
        is_told = summary == told_ || now - told_at_ >= telling_spacing ||
                  pressure_in(summary) != pressure_in(told_);
        if (is_told) {
            tell(std::move(summary));
        }
    }
    return has_worked                       ? Duration{}
           : server_->has_unsent()          ? Duration(1ms)
           : store.has_upkeep() || !is_told ? upkeep_interval
                                            : resting_interval;
}

void StoreThread::tell(storage::Summary summary) {
    if (summary != told_) {
        told_ = summary;
        told_at_ = Clock::now();
        control_.post([this, copy = std::move(summary)] { on_summary_(copy); });
    }
}

/// Returns why it failed, or nothing.
std::string StoreThread::attempt(const ctrl::MeshOutput::StoreWork& work) try {
    if (!server_) {
        throw std::runtime_error(open_fault_);
    }
    server_->poll(wall_clock_ms());
    work(server_->store());
    return {};
} catch (const std::runtime_error& error) {
    return std::string("the store has failed: ") + error.what();
}

void StoreThread::use(ctrl::MeshOutput::StoreWork work, ctrl::MeshOutput::StoreDone done) {
    loop_.post([this, job = std::move(work), then = std::move(done)] {
        const std::string error = attempt(job);
        if (server_) {
            tell(server_->store().summary());
        }
        control_.post([then, error] { then(error); });
        next_turn_.set({}, [this] { take_turn(); });
    });
}

void StoreThread::reconfigure(const Config& config) {
    loop_.post([this, bytes = config.store_bytes, age_max = config.store_max_age] {
        bytes_ = bytes;
        age_max_ = age_max;
        attempt([this](storage::Store& store) { store.set_limits(limits()); });
    });
}

void StoreThread::stop(const std::map<std::string, std::string>& memories) {
    loop_.post([&] {
        const std::string error = attempt([&](storage::Store& store) {
            store.remember(memories);
            store.finish();
        });
        if (!error.empty() && server_) {
            log::warn(error);
        }
        loop_.stop();
    });
    thread_.join();
}

} // namespace trunkline::gateway
