#include "gateway/lifecycle/drainer.hh"

#include "base/event/log.hh"
#include "ctrl/control_core.hh"
#include "gateway/clients/clients.hh"

namespace trunkline::gateway {
namespace {

constexpr Duration drain_survey_spacing = std::chrono::milliseconds(2);

std::string whole_ms(Duration duration) {
    return std::to_string(duration / std::chrono::milliseconds(1)) + " ms";
}

} // namespace

void Drainer::on_stop_signal() {
    if (!drain_) {
        log::info("draining, for at most " + whole_ms(host_.config.drain_timeout));
        drain_.emplace(host_.config.drain_timeout, Clock::now());
    } else if (const std::string cut = drain_->abort(remains(host_.clients.admitted()));
               !cut.empty()) {
        log::warn("a second signal ends the drain, without waiting for " + cut);
    }
    begin_stage();
}

void Drainer::begin_stage() {
    switch (drain_->stage()) {
    case Drain::Stage::rerouting:
        host_.clients.begin_draining();

        awaited_clients_ = host_.clients.admitted();
        host_.core.announce(ctrl::Leaving::draining);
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
        for (const dataplane::TaskId id : host_.clients.admitted()) {
            host_.dataplane.send_to_task(id,
                                         dataplane::command::Close{"drain_timeout_ms has run out"});
        }

        host_.core.announce(ctrl::Leaving::closing);
        break;
    case Drain::Stage::over:
        log::info("the drain took " + whole_ms(Clock::now() - drain_->began_at()));
        host_.control.stop();
        return;
    }
    for (const auto& module : host_.modules) {
        module->drain(drain_->stage());
    }
    frames_.reset();
    stage_deadline_.set(drain_->stage_deadline() - Clock::now(), [this] { advance(); });
    next_survey_.set({}, [this] { ask_workers(); });
}

void Drainer::dismiss_clients(bool spares_subscribers) {
    const auto& subscriptions = host_.core.subscriptions();
    awaited_clients_ = host_.clients.admitted();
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
        if (!host_.clients.drain(id)) {
            undismissed_.push_back(id);
        }
    }
}

void Drainer::ask_workers() {
    const Drain::Stage stage = drain_->stage();
    host_.dataplane.broadcast(dataplane::command::CheckDrained{stage == Drain::Stage::catching_up},
                              [this, stage](auto results) {
                                  if (stage == drain_->stage()) {
                                      on_surveyed(results);
                                  }
                              });
}

void Drainer::on_surveyed(std::span<const dataplane::Command> results) {
    Drain::Frames& frames = frames_.emplace(Drain::Frames{});
    std::set<wire::RunId> held_for;
    for (const dataplane::Command& result : results) {
        const auto& worker = std::get<dataplane::command::CheckDrained>(result);
        frames.are_recent |= worker.are_recent;
        frames.are_arriving |= worker.are_arriving;
        frames.are_unread |= worker.are_unread;
        frames.are_held |= worker.are_held;
        held_for.insert(worker.held_for.begin(), worker.held_for.end());
    }
    for (const wire::RunId run : held_for) {
        frames.held_for.add(host_.core.name_of(run));
    }
    dismiss_those_without_calls();

    next_survey_.set(drain_survey_spacing, [this] { ask_workers(); });
    advance();
}

Drain::Remains Drainer::remains(const std::vector<dataplane::TaskId>& clients) const {
    Drain::Remains left{.frames = frames_};
    for (const auto& module : host_.modules) {
        if (const Drain::Connections connections = module->undrained(); connections.count > 0) {
            left.connections.push_back(connections);
        }
    }
    for (const std::string& gateway : host_.core.unconfirmed()) {
        left.unconfirmed.add(gateway);
    }
    for (const dataplane::TaskId id : clients) {
        if (const auto principal = host_.clients.principal_of(id)) {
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

} // namespace trunkline::gateway
