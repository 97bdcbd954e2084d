#pragma once

#include "base/text/json.hh"
#include "ctrl/mesh/topology.hh"
#include "gateway/admin/status_collector.hh"
#include "gateway/host.hh"

#include <prometheus/metric_family.h>

namespace trunkline::gateway {

using Labels = std::vector<prometheus::ClientMetric::Label>;

inline Labels operator+(Labels labels, const Labels& more) {
    labels.insert(labels.end(), more.begin(), more.end());
    return labels;
}

/// Gathers samples by name. A name that ends in `_total` is a counter, and any other a gauge.
class Metrics {
public:
    template <typename Number>
    void add(std::string_view name, std::string_view help, Labels labels, Number value) {
        prometheus::MetricFamily& family = families_[name];
        if (family.name.empty()) {
            family = {"trunkline_" + std::string(name), std::string(help),
                      name.ends_with("_total") ? prometheus::MetricType::Counter
                                               : prometheus::MetricType::Gauge};
        }
        prometheus::ClientMetric& sample = family.metric.emplace_back();
        sample.label = std::move(labels);
        sample.counter.value = sample.gauge.value = static_cast<double>(value);
    }

    template <typename Reason>
    void add_by_reason(std::string_view name, std::string_view help, const Labels& labels,
                       const CounterSet<Reason>& counters) {
        counters.for_each([&](Reason reason, std::uint64_t value) {
            add(name, help, labels + Labels{{"reason", std::string(name_of(reason))}}, value);
        });
    }

    std::string text() &&;

private:
    std::map<std::string_view, prometheus::MetricFamily> families_;
};

/// What a Reporter writes to.
struct Report {
    Json status = Json::object();
    Metrics metrics;
    bool is_public = false; // Anyone may read these metrics, so they name no topic or client.
};

// These are for the setup thread. The first is /api/status, and the answer to a client's `status`.
std::string status_json(const Host& host, const Status& status);
std::string metrics_text(const Host& host, const Status& status, bool is_public);

// Their parts, for modules.
Json workers_json(const Host& host, const Status& status);
Json json_of(const Status::Link& link);
Json json_of(const Status::Dial& dial);
Json json_of(const Status::Agent& agent);
Json json_of(const Status::Watched& watched);
Json json_of(const Status::Subscription& subscription);
Json json_of(const nic::dpdk::Port& port, bool has_lanes);
void add_dpdk_port(Metrics& metrics, const Config& config, const std::string& name,
                   nic::dpdk::Port& port);

template <typename Item>
Json json_of(const std::vector<Item>& items) {
    Json list = Json::array();
    for (const Item& item : items) {
        list.push_back(json_of(item));
    }
    return list;
}

using ctrl::Topology;

/// The body of /api/networkstate: the nodes, their edges, and the observer's routes.
Json network_state_of(const Topology& topology);

// As that writes them: to one decimal, and -1 for what is not measured.
double figure(std::optional<double> value);
double rtt_of(const Topology::Edge& edge);
const char* role_of(const Topology::Node& node);

} // namespace trunkline::gateway
