#include "gateway/lifecycle/drain.hh"

#include <array>

namespace trunkline::gateway {
namespace {

constexpr std::size_t names_listed_max = 5;

/// When each stage is over at the latest, in tenths of the timeout.
constexpr std::array stage_ends_in_tenths{2, 5, 7, 9, 10, 10};

/// What is waited for, as the log says it.
class Awaited {
public:
    void add(bool applies, const std::string& what) {
        if (applies) {
            text_.append(text_.empty() ? "" : "; ").append(what);
        }
    }

    void add_clients(const Drain::Remains& remains) {
        add(!remains.clients.empty(), "clients to leave: " + remains.clients.list());
    }

    void add_connections(const Drain::Remains& remains) {
        add_clients(remains);
        for (const auto& [count, awaited] : remains.connections) {
            add(true, std::string(awaited) + ": " + std::to_string(count));
        }
    }

    void add_frames(const Drain::Frames& frames) {
        add(frames.are_held, frames.held_for.empty()
                                 ? "published frames to be sent"
                                 : "frames to be acknowledged by " + frames.held_for.list());
        add(frames.are_unread, "subscribers to read their frames");
    }

    const std::string& text() const { return text_; }

private:
    std::string text_;
};

std::string awaited_in(Drain::Stage stage, const Drain::Remains& remains) {
    using enum Drain::Stage;
    const Drain::Frames frames = remains.frames.value_or(Drain::Frames{});
    const Drain::Some& unconfirmed = remains.unconfirmed;
    Awaited awaited;
    awaited.add(!remains.frames, "the workers to answer");
    if (stage == rerouting) {
        awaited.add(!unconfirmed.empty(),
                    "gateways to route round this one: " + unconfirmed.list());
    } else if (stage == publishers) {
        awaited.add_clients(remains);
    } else if (stage == catching_up) {
        awaited.add(frames.are_arriving, "slow subscribers to make room for what has arrived");
    } else if (stage == clients) {
        awaited.add_connections(remains);
    } else {
        awaited.add_frames(frames);
        awaited.add(!unconfirmed.empty(),
                    "gateways to send their last frames: " + unconfirmed.list());
    }
    return awaited.text();
}

bool has_nothing_to_drain(const Drain::Remains& remains) {
    return remains.frames && !remains.frames->are_recent && !remains.frames->are_held &&
           !remains.frames->are_unread && remains.clients.empty() && remains.connections.empty();
}

} // namespace

void Drain::Some::add(std::string_view name) {
    if (++count_ <= names_listed_max) {
        names_.append(count_ > 1 ? ", " : "").append(name);
    }
}

std::string Drain::Some::list() const {
    return count_ <= names_listed_max
               ? names_
               : names_ + " and " + std::to_string(count_ - names_listed_max) + " more";
}

Time Drain::stage_deadline() const {
    return began_at_ + timeout_ * stage_ends_in_tenths[static_cast<std::size_t>(stage_)] / 10;
}

std::optional<std::string> Drain::advance(const Remains& remains, Time now) {
    // For a gateway that carries nothing, its goodbye does all that the stages would.
    if (stage_ == Stage::rerouting && has_nothing_to_drain(remains)) {
        stage_ = Stage::over;
        return "";
    }
    std::string awaited = awaited_in(stage_, remains);
    if (stage_ == Stage::over || (!awaited.empty() && now < stage_deadline())) {
        return std::nullopt;
    }
    stage_ = static_cast<Stage>(static_cast<int>(stage_) + 1);
    return awaited;
}

std::string Drain::abort(const Remains& remains) {
    stage_ = Stage::over;
    Awaited awaited;
    awaited.add_connections(remains);
    awaited.add_frames(remains.frames.value_or(Frames{}));
    return awaited.text();
}

} // namespace trunkline::gateway
