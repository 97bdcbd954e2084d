#pragma once

#include "tests/sim/consumer.hh"

#include <list>

namespace trunkline::sim {

/// Where one gateway after another runs, and its clients, which die with it.
struct Site {
    gateway::Config config;
    HostPort address;
    std::unique_ptr<Disk> disk;
    std::unique_ptr<Gateway> gateway;
    std::list<Source> sources;
    std::list<Sink> sinks;
    std::list<Consumer> consumers;
    ctrl::TopicSet published; // What its state folder would hold.

    Gateway* operator->() const { return gateway.get(); }
};

/// Sites and the cables between them. A test that fails while one exists prints its seed.
class World {
public:
    /// TRUNKLINE_TEST_SEED, or 1.
    static std::uint64_t first_seed();

    explicit World(std::uint64_t seed = first_seed());
    ~World();

    /// For the sites added from now on. Links are not inferred unless a test says so.
    gateway::Config config;

    Site& add_site(const std::string& region);
    void start(Site& site);
    /// A process that is killed resets its connections. Otherwise the power is cut.
    void crash(Site& site, bool resets_connections);

    /// `a` dials `b`, and does so again whenever the link is lost.
    Cable& link(Site& a, Site& b, const Cable& cable);

    /// A cable that only an inferred link can use.
    Cable& lay(Site& a, Site& b, const Cable& cable);

    Source& publish(Site& site, const Traffic& traffic);
    Sink& subscribe(Site& site, const Wish& wish = {});

    Network& network() { return network_; }
    Time now() const { return network_.now(); }
    void run_for(Duration duration) { network_.run_until(now() + duration); }
    void later(Duration delay, std::function<void()> event) {
        network_.at(now() + delay, std::move(event));
    }
    void darken(Cable& cable, Duration length) {
        cable.is_dark = true;
        later(length, [&cable] { cable.is_dark = false; });
    }

    /// Both draw from the seed.
    std::size_t pick(std::size_t count) { return network_.random()() % count; }
    Duration between(Duration least, Duration most) {
        return least + Duration(pick((most - least).count()));
    }

    /// Returns whether the condition came true in time.
    bool run_until(const std::function<bool()>& condition, Duration limit);

    /// Whether every running gateway has a route to every other, and every subscription holds.
    bool is_converged() const;

    /// Stops the sources, and runs until all that they published is settled.
    bool drain(Duration limit = 30s);

    /// How many frames a sink has not had, of those published on its topic since it subscribed.
    std::size_t missing(const Sink& sink) const;

    /// How many it lacks between the first and the last that it has of each publisher and key.
    static std::size_t holes(const Sink& sink, unsigned keys = Traffic{}.keys);
    /// The longest that any frame took to reach it.
    Duration longest_delay(const Sink& sink) const;

    std::deque<Site> sites;
    std::deque<Ledger> ledgers;

private:
    struct Run {
        Site* a;
        Site* b;
        Cable cable;
        bool is_configured;
    };

    void redial();
    void infer(Site& dialler, const HostPort& address, ctrl::RunId expected);

    std::uint64_t seed_;
    Network network_;
    std::deque<Run> cables_;
};

/// Prints a figure that docs/performance.md quotes.
void report(std::string_view what, double value);

} // namespace trunkline::sim
