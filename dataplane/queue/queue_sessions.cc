// How a queue's sessions begin and end.

#include "dataplane/queue/queues.hh"

namespace trunkline::dataplane {

void Queue::find_consumers() {
    for (auto& [consumer, dealing] : dealings_) {
        dealing.is_listed = false;
    }
    for (const Queues::Source& source : queues_.sources_) {
        note_consumers(source.run, *source.interests, source.round_trip);
    }
    for (auto next = dealings_.begin(); next != dealings_.end();) {
        Dealing& dealing = (next++)->second;
        if (dealing.is_listed) {
            continue;
        }
        dealing.filter = nullptr;
        dealing.waiting.unlink();
        if (queues_.exchange_.is_away(dealing.run)) {
            reset(dealing);
        } else if (dealing.leases.empty()) {
            end(dealing, UINT64_MAX);
            erase(dealing);
        } else if (std::exchange(dealing.state, Dealing::State::gone) != Dealing::State::gone) {
            dealing.gone_at = context_.now;
        }
    }
    must_find_consumers_ = false;
    rank();
}

void Queue::note_consumers(wire::RunId run, const InterestSet& interests, Duration round_trip) {
    interests.find_all(tenant, name, queues_.found_);
    for (const InterestSet::Topic* topic : queues_.found_) {
        for (const InterestSet::Consumer& consumer : topic->consumers) {
            if (wire::scope_of(name) < consumer.scope_min) {
                continue;
            }
            const auto [found, is_new] =
                dealings_.try_emplace({run, consumer.id}, 0, run, consumer);
            Dealing& dealing = found->second;
            dealing.is_listed = true;
            dealing.filter = consumer.filter.get();
            dealing.round_trip = round_trip;
            dealing.state =
                dealing.state == Dealing::State::gone ? Dealing::State::open : dealing.state;
            if (is_new) {
                begin(dealing);
            }
        }
    }
}

// A browser learns of the session at once, so that it waits for its end.
void Queue::begin(Dealing& dealing) {
    dealing.id = context_.store.new_token();
    queues_.dealings_[dealing.id] = {this, &dealing};
    if (dealing.only_looks()) {
        dealing.arrival_max = queues_.totals_.next_arrival();
        dealing.state = lines_.empty() ? Dealing::State::over : Dealing::State::open;
        dealing.has_offered = !lines_.empty();
        if (dealing.has_offered) {
            tell(dealing, wire::Note::Kind::offer);
        }
    }
}

// Consumers are equally near if their round trips differ by little. Those here come first.
void Queue::rank() {
    turns_.clear();
    std::pmr::vector<Dealing*> by_distance(context_.memory.nodes());
    exclusive_ = nullptr;
    const auto seniority = [](const Dealing& one) {
        return std::tuple(-one.taker.taking.priority, one.taker.since_ms, one.run, one.taker.id);
    };
    for (auto& [consumer, dealing] : dealings_) {
        by_distance.push_back(&dealing);
        if (dealing.taker.taking.role == wire::Taking::Role::exclusive &&
            dealing.state != Dealing::State::over &&
            (exclusive_ == nullptr || seniority(dealing) < seniority(*exclusive_))) {
            exclusive_ = &dealing;
        }
    }
    std::ranges::sort(by_distance, {}, &Dealing::round_trip);
    unsigned distance = 0;
    Duration band_end = Duration::min();
    for (Dealing* const dealing : by_distance) {
        const bool is_here = dealing->run == context_.settings.run;
        if (!is_here && dealing->round_trip > band_end) {
            ++distance;
            band_end = dealing->round_trip * 5 / 4 + std::chrono::milliseconds(2);
        }
        dealing->turn = {-dealing->taker.taking.priority, is_here ? 0 : distance,
                         std::get<2>(dealing->turn)};
    }
    if (!dealings_.empty()) {
        has_news_ = true;
        wake();
    }
}

void Queue::give_back(Queued& entry, bool was_seen) {
    entry.lease.unlink();
    entry.state = Queued::State::ready;
    entry.deliveries += was_seen ? 1 : 0;
    if (entry.buffer && entry.frame().can_expire()) {
        sweep_at_ms_ = std::min(sweep_at_ms_, entry.frame().expires_at_ms());
    }
}

void Queue::take_back(Dealing& dealing, std::uint64_t kept_until, std::uint64_t seen_until) {
    std::array<std::uint64_t, Line::Key::count> firsts{};
    firsts.fill(UINT64_MAX);
    while (!dealing.leases.empty() && dealing.leases.back().sequence > kept_until) {
        Queued& entry = dealing.leases.back();
        std::uint64_t& first = firsts[entry.line->key.index()];
        first = std::min(first, entry.number);
        give_back(entry, entry.sequence <= seen_until);
    }
    for (const auto& [index, line] : lines_) {
        on_ready(line, firsts[index]);
    }
}

void Queue::end(Dealing& dealing, std::uint64_t seen_until) {
    take_back(dealing, 0, seen_until);
    dealing.state = Dealing::State::over;
    dealing.waiting.unlink();
    exclusive_ = exclusive_ == &dealing ? nullptr : exclusive_;
    must_find_consumers_ |= dealing.taker.taking.role == wire::Taking::Role::exclusive;
    if (std::erase_if(groups_, [&](const auto& group) { return group.second == dealing.id; }) > 0) {
        rewind();
    }
}

void Queue::erase(Dealing& dealing) {
    queues_.dealings_.erase(dealing.id);
    dealings_.erase({dealing.run, dealing.taker.id});
}

// Nobody knows what it has seen. If its consumer is in reach, another session follows.
void Queue::reset(Dealing& dealing) {
    if (dealing.state != Dealing::State::over) {
        tell(dealing, wire::Note::Kind::end);
    }
    end(dealing, UINT64_MAX);
    if (!dealing.only_looks() || !dealing.is_listed) {
        erase(dealing);
        must_find_consumers_ = true;
        wake();
    }
}

void Queue::on_break(wire::RunId run) {
    for (auto next = dealings_.lower_bound({run, {}});
         next != dealings_.end() && next->first.first == run;) {
        reset((next++)->second);
    }
}

void Queue::on_note(Dealing& dealing, const wire::Note& note) {
    using Kind = wire::Note::Kind;
    if (note.kind == Kind::grant) {
        dealing.credit = note.count;
        dealing.credit_bytes = note.bytes;
        enlist(dealing);
    } else if (note.kind == Kind::revoke) {
        take_back(dealing, note.count, 0);
        dealing.credit = dealing.dealt = note.count;
        dealing.credit_bytes = dealing.dealt_bytes = note.bytes;
    } else if (note.kind == Kind::close || note.kind == Kind::leave) {
        end(dealing, note.count);
        if (!dealing.is_listed || (note.kind == Kind::close && !dealing.only_looks())) {
            erase(dealing);
            must_find_consumers_ = true;
        }
    }
    wake();
}

void Queue::tell(const Dealing& dealing, wire::Note::Kind kind) {
    queues_.exchange_.send(tenant, dealing.run,
                           {.kind = kind,
                            .consumer = dealing.taker.id,
                            .session = dealing.id,
                            .count = dealing.dealt,
                            .tickets = {.route = queues_.route_of(*this)}});
}

// So that a consumer that follows another gets that one's frames first, and in order.
bool Queue::awaits_last_words() const {
    constexpr Duration patience = std::chrono::seconds(1);
    return std::ranges::any_of(dealings_, [&](const auto& entry) {
        return entry.second.state == Dealing::State::gone &&
               context_.now - entry.second.gone_at < patience;
    });
}

} // namespace trunkline::dataplane
