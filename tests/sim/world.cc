#include "tests/sim/world.hh"

#include <gtest/gtest.h>

namespace trunkline::sim {

std::uint64_t World::first_seed() {
    const char* text = std::getenv("TRUNKLINE_TEST_SEED");
    return text != nullptr ? std::stoull(text) : 1;
}

World::World(std::uint64_t seed)
    : config(gateway::load_config(
                 {},
                 {"workers=1", "agentname=gw", "dataplane_shards=1", "net_infer_connections=false"},
                 nullptr)
                 .config),
      seed_(seed), network_(seed) {
    config.worker_memory_bytes = 128 * mib;
    config.flow_window_bytes = 4 * mib;
    config.subscriptions_max = 64;
    redial();
}

World::~World() {
    if (testing::Test::HasFailure()) {
        std::cout << "To run it again, set TRUNKLINE_TEST_SEED=" << seed_ << '\n';
    }
    sites.clear();
}

Site& World::add_site(const std::string& region) {
    Site& site = sites.emplace_back(
        config, HostPort{"192.0.2.1", static_cast<std::uint16_t>(sites.size() + 1)});
    site.disk = std::make_unique<Disk>(seed_ + sites.size());
    site.config.regionname = region;
    site.config.is_global = region == "global";
    start(site);
    return site;
}

void World::start(Site& site) {
    site.gateway = std::make_unique<Gateway>(
        network_, site.config, site.address,
        [this, &site](const HostPort& address, ctrl::RunId expected) {
            network_.at(now() + 100ms,
                        [this, &site, address, expected] { infer(site, address, expected); });
        },
        site.published, *site.disk);
}

void World::crash(Site& site, bool resets_connections) {
    for (Ledger& ledger : ledgers) {
        ledger.has_crashed |= ledger.gateway == site->name();
    }
    for (const std::uint64_t topic : site->mesh().directory().own().topics) {
        site.published.add(topic);
    }
    site.sources.clear();
    site.sinks.clear();
    site.consumers.clear();
    if (resets_connections) {
        site->reset_connections();
    }
    site.gateway.reset();
    if (!resets_connections) {
        site.disk->cut_power();
    }
}

Cable& World::link(Site& a, Site& b, const Cable& cable) {
    return cables_.emplace_back(&a, &b, cable, true).cable;
}

Cable& World::lay(Site& a, Site& b, const Cable& cable) {
    return cables_.emplace_back(&a, &b, cable, false).cable;
}

void World::redial() {
    for (Run& run : cables_) {
        Gateway* const a = run.a->gateway.get();
        Gateway* const b = run.b->gateway.get();
        if (run.is_configured && !run.cable.is_dark && a != nullptr && b != nullptr &&
            !a->is_linked_to(*b)) {
            Gateway::link(*a, *b, run.cable, false);
        }
    }
    network_.at(now() + 200ms, [this] { redial(); });
}

void World::infer(Site& dialler, const HostPort& address, ctrl::RunId expected) {
    Site& acceptor = sites.at(address.port - 1);
    for (Run& run : cables_) {
        const bool joins_them = std::minmax({run.a, run.b}) == std::minmax({&dialler, &acceptor});
        if (joins_them && dialler.gateway && acceptor.gateway && acceptor->run() == expected &&
            !dialler->is_linked_to(*acceptor.gateway) && acceptor->mesh().inference().has_room()) {
            Gateway::link(*dialler.gateway, *acceptor.gateway, run.cable, true);
        }
    }
}

Source& World::publish(Site& site, const Traffic& traffic) {
    const auto index = static_cast<std::uint32_t>(ledgers.size());
    return site.sources.emplace_back(
        *site.gateway, ledgers.emplace_back(traffic.topic, site->name()), index, traffic);
}

Sink& World::subscribe(Site& site, const Wish& wish) {
    return site.sinks.emplace_back(*site.gateway, wish);
}

bool World::run_until(const std::function<bool()>& condition, Duration limit) {
    for (const Time end = now() + limit; !condition(); run_for(10ms)) {
        if (now() >= end) {
            return false;
        }
    }
    return true;
}

bool World::is_converged() const {
    return std::ranges::all_of(sites, [this](const Site& from) {
        return std::ranges::all_of(
                   from.sinks, [](const Sink& sink) { return sink.confirmed_at.has_value(); }) &&
               std::ranges::all_of(sites, [&](const Site& to) {
                   return &from == &to || !from.gateway || !to.gateway ||
                          !from->path_to(*to.gateway).empty();
               });
    });
}

bool World::drain(Duration limit) {
    for (Site& site : sites) {
        std::ranges::for_each(site.sources, &Source::stop);
    }
    return run_until(
        [this] {
            return std::ranges::all_of(sites, [](const Site& site) {
                return std::ranges::all_of(site.sources, &Source::is_settled);
            });
        },
        limit);
}

std::size_t World::missing(const Sink& sink) const {
    std::size_t count = 0;
    for (std::uint32_t index = 0; index < ledgers.size(); ++index) {
        const Ledger& ledger = ledgers[index];
        for (std::size_t number = 0;
             ledger.topic == sink.topic && number < ledger.published_at.size(); ++number) {
            count +=
                ledger.published_at[number] > sink.confirmed_at && !sink.has(index, number) ? 1 : 0;
        }
    }
    return count;
}

std::size_t World::holes(const Sink& sink, unsigned keys) {
    std::size_t count = 0;
    for (const auto& [ledger, receipts] : sink.by_ledger) {
        std::map<std::size_t, std::size_t> last_by_key;
        for (std::size_t number = 0; number < receipts.has.size(); ++number) {
            if (receipts.has[number]) {
                const auto [last, is_first] = last_by_key.try_emplace(number % keys, number);
                count += is_first ? 0 : (number - std::exchange(last->second, number)) / keys - 1;
            }
        }
    }
    return count;
}

Duration World::longest_delay(const Sink& sink) const {
    Duration longest{};
    for (const auto& [ledger, receipts] : sink.by_ledger) {
        for (std::size_t number = 0; number < receipts.has.size(); ++number) {
            if (receipts.has[number]) {
                longest =
                    std::max(longest, receipts.at[number] - ledgers[ledger].published_at[number]);
            }
        }
    }
    return longest;
}

void report(std::string_view what, double value) {
    std::cout << "[ MEASURED ] " << what << ": " << value << '\n';
}

} // namespace trunkline::sim
