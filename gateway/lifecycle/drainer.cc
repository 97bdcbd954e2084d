#include "gateway/lifecycle/drainer.hh"

#include "base/event/log.hh"
#include "dataplane/runtime/pipeline.hh"
#include "services/tunnel/connection_table.hh"

namespace trunkline::ctrl {
namespace {

constexpr Duration drain_survey_spacing = std::chrono::milliseconds(2);
constexpr std::size_t destinations_surveyed_max = 16;

std::string whole_ms(Duration duration) {
    return std::to_string(duration / std::chrono::milliseconds(1)) + " ms";
}

} // namespace

/// One worker's answer. It is made here, so that the worker allocates nothing.
struct Drainer::Survey {
    Survey() { held_for.reserve(destinations_surveyed_max); }

    void take(dataplane::Pipeline& pipeline, Drain::Stage stage) {
        frames.are_recent = !pipeline.is_idle();
        frames.are_arriving = stage == Drain::Stage::catching_up && !pipeline.catch_up();
        frames.are_unread = pipeline.subscriptions().is_any_behind();
        frames.are_held = pipeline.holds_frames();
        for (const dataplane::Destination& destination : pipeline.context().table->destinations) {
            if (frames.are_held && held_for.size() < destinations_surveyed_max &&
                pipeline.holds_frames_for(destination.run)) {
                held_for.push_back(destination.run);
            }
        }
    }

    Drain::Frames frames;
    std::vector<RunId> held_for;
};

void Drainer::on_stop_signal() {
    if (!drain_) {
        log::info("draining, for at most " + whole_ms(host_.config.drain_timeout));
        drain_.emplace(host_.config.drain_timeout, Clock::now());
    } else if (const std::string cut = drain_->abort(remains(clients_.admitted())); !cut.empty()) {
        log::warn("a second signal ends the drain, without waiting for " + cut);
    }
    begin_stage();
}

void Drainer::begin_stage() {
    switch (drain_->stage()) {
    case Drain::Stage::rerouting:
        clients_.begin_draining();
        tunnels_.begin_draining();
        awaited_clients_ = clients_.admitted();
        announce(Leaving::draining);
        break;
    case Drain::Stage::publishers:
        dismiss_clients(true);
        break;
    case Drain::Stage::catching_up:
        break;
    case Drain::Stage::clients:
        dismiss_clients(false);
        break;
    case Drain::Stage::closing:
        // Here rather than by the exit, so that their last frames can still be acknowledged.
        for (const dataplane::TaskId id : clients_.admitted()) {
            host_.dataplane.close(id, "drain_timeout_ms has run out");
        }
        tunnels_.reset_all();
        feeds_.stop_publishing();
        announce(Leaving::closing);
        break;
    case Drain::Stage::over:
        log::info("the drain took " + whole_ms(Clock::now() - drain_->began_at()));
        host_.control.stop();
        return;
    }
    frames_.reset();
    stage_deadline_.set(drain_->stage_deadline() - Clock::now(), [this] { advance(); });
    next_survey_.set({}, [this] { ask_workers(); });
}

void Drainer::announce(Leaving leaving) {
    driver_.mesh().departures().announce(leaving, Clock::now());
    driver_.poll_soon();
}

void Drainer::dismiss_clients(bool spares_subscribers) {
    const auto& subscriptions = driver_.mesh().local_interests().subscriptions();
    awaited_clients_ = clients_.admitted();
    std::erase_if(awaited_clients_, [&](dataplane::TaskId id) {
        const auto first = subscriptions.lower_bound({id, 0});
        return spares_subscribers && first != subscriptions.end() && first->first.client == id;
    });
    undismissed_ = awaited_clients_;
    dismiss_those_without_calls();
    if (spares_subscribers) { // Calls have until the end of the stage `clients`.
        std::erase_if(awaited_clients_, [this](dataplane::TaskId id) {
            return std::ranges::binary_search(undismissed_, id);
        });
    }
}

void Drainer::dismiss_those_without_calls() {
    for (const dataplane::TaskId id : std::exchange(undismissed_, {})) {
        if (controls_.release_if_idle(id)) {
            host_.dataplane.submit_to(id, &dataplane::Task::dismiss);
        } else {
            undismissed_.push_back(id);
        }
    }
}

void Drainer::ask_workers() {
    const auto surveys = std::make_shared<std::vector<Survey>>(host_.config.workers);
    const Drain::Stage stage = drain_->stage();
    host_.dataplane.submit_to_all(
        [surveys, stage](dataplane::Pipeline& pipeline) {
            (*surveys)[pipeline.context().worker].take(pipeline, stage);
        },
        [this, surveys, stage] {
            if (stage == drain_->stage()) {
                on_surveyed(*surveys);
            }
        });
}

void Drainer::on_surveyed(const std::vector<Survey>& surveys) {
    Drain::Frames& frames = frames_.emplace(Drain::Frames{});
    std::set<RunId> held_for;
    for (const Survey& survey : surveys) {
        frames.are_recent |= survey.frames.are_recent;
        frames.are_arriving |= survey.frames.are_arriving;
        frames.are_unread |= survey.frames.are_unread;
        frames.are_held |= survey.frames.are_held;
        held_for.insert(survey.held_for.begin(), survey.held_for.end());
    }
    for (const RunId run : held_for) {
        frames.held_for.add(driver_.mesh().name_of(run));
    }
    dismiss_those_without_calls();
    if (drain_->stage() == Drain::Stage::clients) {
        controls_.close_idle();
    }
    next_survey_.set(drain_survey_spacing, [this] { ask_workers(); });
    advance();
}

Drain::Remains Drainer::remains(const std::vector<dataplane::TaskId>& clients) const {
    Drain::Remains left{
        .callers = controls_.connections(), .tunnelled = tunnels_.connections(), .frames = frames_};
    for (const RunId run : driver_.mesh().departures().unconfirmed()) {
        left.unconfirmed.add(driver_.mesh().name_of(run));
    }
    for (const dataplane::TaskId id : clients) {
        if (const auto principal = clients_.principal_of(id)) {
            left.clients.add(principal->name);
        }
    }
    return left;
}

void Drainer::advance() {
    if (const auto given_up = drain_->advance(remains(awaited_clients_), Clock::now())) {
        if (!given_up->empty()) {
            log::warn("within drain_timeout_ms, the drain can wait no longer for " + *given_up);
        }
        begin_stage();
    }
}

} // namespace trunkline::ctrl
