#include "cli/output/output.hh"
#include "cli/output/report.hh"
#include "cli/stop_signals.hh"
#include "cli/verbs/verbs.hh"

#include <algorithm>

namespace trunkline::cli {
namespace {

using client::ErrorCode;

/// The next ping may fare better, even if it is our own gateway that is restarting.
bool is_loss(ErrorCode code) {
    return code == ErrorCode::no_answer || code == ErrorCode::timed_out ||
           code == ErrorCode::connection_lost || code == ErrorCode::unreachable;
}

/// By nearest rank. Null if there are no values.
Json percentile(const std::vector<double>& sorted, std::size_t percent) {
    return sorted.empty() ? Json() : Json(sorted[(sorted.size() * percent + 99) / 100 - 1]);
}

class Pinger {
public:
    Pinger(const client::Options& gateway, const PingArguments& arguments)
        : arguments_(arguments), control_(gateway) {}

    int run() {
        try {
            for (Time due; sent_ < arguments_.count && output_.is_open(); ++sent_) {
                stop_.sleep_until(due);
                due = client::deadline_in(arguments_.interval);
                ping_once();
            }
        } catch (const client::Error& error) {
            if (error.code() != ErrorCode::interrupted) {
                if (sent_ > 0) {
                    summarise();
                }
                throw;
            }
        }
        summarise();
        return rtts_ms_.empty() ? exit_failure : exit_success;
    }

private:
    void ping_once() {
        try {
            take_reply(parse_answer(control_.ping(arguments_.node)));
        } catch (const client::Error& error) {
            if (!is_loss(error.code())) {
                throw;
            }
            tell(std::string("lost: ") + error.what());
        }
    }

    void take_reply(const Json& reply) {
        if (!member(reply, "rtt_ms").is_number() || !member(reply, "hops").is_array()) {
            throw std::runtime_error("the gateway's answer lacks rtt_ms or hops");
        }
        rtts_ms_.push_back(reply["rtt_ms"].get<double>());
        hops_ = reply["hops"];
        if (!arguments_.as_json) {
            output_.print(cell(reply, "rtt_ms") + " ms  " + list_cell(reply, "hops", " > ") + "\n");
        }
    }

    void summarise() {
        std::ranges::sort(rtts_ms_);
        const Json summary = {{"sent", sent_},
                              {"received", rtts_ms_.size()},
                              {"p50_ms", percentile(rtts_ms_, 50)},
                              {"p99_ms", percentile(rtts_ms_, 99)},
                              {"hops", hops_}};
        if (arguments_.as_json) {
            output_.print(json_line(summary));
            return;
        }
        std::string line = printable(arguments_.node) + ": " + cell(summary, "sent") + " sent, " +
                           cell(summary, "received") + " received";
        if (!rtts_ms_.empty()) {
            line +=
                ", p50 " + cell(summary, "p50_ms") + " ms, p99 " + cell(summary, "p99_ms") + " ms";
        }
        output_.print(line + "\n");
    }

    const PingArguments& arguments_;
    client::Control control_;
    Output output_;
    StopSignals stop_{output_, [this] { control_.interrupt(); }};
    std::int64_t sent_ = 0; // A ping that a signal cut short is not counted as lost.
    std::vector<double> rtts_ms_;
    Json hops_ = Json::array();
};

} // namespace

int ping(const client::Options& gateway, const PingArguments& arguments) {
    return Pinger(gateway, arguments).run();
}

} // namespace trunkline::cli
