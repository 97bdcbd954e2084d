#include "cli/output/output.hh"
#include "cli/output/report.hh"
#include "cli/stop_signals.hh"
#include "cli/top/screen.hh"
#include "cli/verbs/verbs.hh"

#include <clocale>

namespace trunkline::cli {
namespace {

/// Rates take two answers, and nobody wants to look at an empty screen for a whole interval.
constexpr client::Timeout first_screen_interval{200};
constexpr client::Timeout top_answer_timeout{3000};

class Top {
public:
    Top(const client::Options& gateway, const TopArguments& arguments)
        : arguments_(arguments), patience_(gateway.reconnect_timeout), control_(gateway) {
        if (!arguments.as_json && Screen::is_available()) {
            screen_.emplace([this] { stop_.ask(); });
        }
    }

    void run() {
        const client::Timeout interval = arguments_.interval;
        client::until_interrupted([&] {
            for (Time due; output_.is_open() && !has_counted_out();) {
                stop_.sleep_until(due);
                const bool is_first = screen_ && due == Time{};
                due = client::deadline_in(is_first ? std::min(interval, first_screen_interval)
                                                   : interval);
                sample();
            }
        });
        if (screen_ && has_counted_out()) {
            screen_.reset();
            write_frame(); // It would vanish with the screen.
        }
    }

private:
    bool has_counted_out() const { return arguments_.count > 0 && frames_ == arguments_.count; }

    void sample() {
        Json status;
        try {
            status = parse_answer(control_.status(top_answer_timeout));
        } catch (const client::Error& error) {
            if (error.code() == client::ErrorCode::interrupted || !keeps_trying(error.what())) {
                throw;
            }
            return;
        }
        give_up_at_.reset();
        const Time now = Clock::now();
        if (!status_.is_null()) {
            figures_ = top_figures(status_, status, in_ms(now - sampled_at_) / 1000);
            ++frames_;
            screen_ ? draw("") : write_frame();
        }
        status_ = std::move(status);
        sampled_at_ = now;
    }

    bool keeps_trying(const std::string& error) {
        status_ = nullptr; // If the gateway has restarted, so have its counters.
        if (screen_) {
            draw("STALE: " + error);
        } else if (!give_up_at_) {
            tell("lost: " + error);
        }
        give_up_at_ = give_up_at_.value_or(client::deadline_in(patience_));
        return Clock::now() < *give_up_at_;
    }

    void draw(std::string notice) {
        screen_->show([figures = figures_, text = std::move(notice)](ScreenSize size) {
            return lay_out_top(figures, text, size);
        });
    }

    void write_frame() {
        if (arguments_.as_json) {
            output_.write(json_line(figures_));
        } else {
            for (const ScreenLine& line : lay_out_top(figures_, "", {})) {
                output_.write(line.text + '\n');
            }
            output_.write("\n");
        }
        output_.flush();
    }

    const TopArguments& arguments_;
    const client::Timeout patience_;
    client::Control control_;
    Output output_;
    StopSignals stop_{output_, [this] { control_.interrupt(); }};
    std::optional<Screen> screen_;
    Json status_;
    Time sampled_at_;
    Json figures_;
    std::int64_t frames_ = 0;
    std::optional<Time> give_up_at_;
};

} // namespace

void top(const client::Options& gateway, const TopArguments& arguments) {
    std::setlocale(LC_CTYPE, "C.UTF-8"); // Names are UTF-8, and wcwidth() must know it.
    Top(gateway, arguments).run();
}

} // namespace trunkline::cli
