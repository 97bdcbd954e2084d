#include "services/tunnel/far_ends.hh"

#include "base/event/log.hh"

namespace trunkline::gateway::tunnel {
namespace {

constexpr std::size_t far_ends_max = 4096;

/// A near end checks far more often than this, for as long as it has the tunnel.
constexpr Duration far_end_memory = std::chrono::seconds(15);

Outcome outcome_of(const Dialler::Result& result) {
    if (result.error.empty()) {
        return {std::nullopt, "{}"};
    }
    return {result.is_refusal ? wire::Fault::refused : wire::Fault::failed, result.error};
}

} // namespace

bool FarEnds::is_forgotten(const End& end, Time now) {
    return end.usage->connections == 0 && now - end.asked_at > far_end_memory;
}

FarEnds::End* FarEnds::meet(const Key& key, const HostPort& target, const Answered& done) {
    const Time now = Clock::now();
    if (!ends_.contains(key)) {
        std::erase_if(ends_, [now](const auto& entry) { return is_forgotten(entry.second, now); });
        if (ends_.size() == far_ends_max) {
            done({wire::Fault::busy, "4096 tunnels lead here already"});
            return nullptr;
        }
        ends_.emplace(key, End{.usage = std::make_shared<Usage>(host_.config.workers)});
    }
    End& end = ends_.at(key);
    end.target = target;
    end.asked_at = now;
    return &end;
}

void FarEnds::note(const Key& key, const Dialler::Result& result) {
    const auto found = ends_.find(key);
    if (found == ends_.end()) {
        return;
    }
    End& end = found->second;
    end.is_refused = result.is_refusal;
    // At any refusal, since a name that cannot be resolved at a reload is judged only later.
    if (end.is_refused && end.usage->connections > 0) {
        table_.remove(*std::exchange(end.usage, std::make_shared<Usage>(host_.config.workers)));
    }
    end.is_failing = !result.error.empty();
    if (end.is_failing && std::exchange(end.last_error, result.error) != result.error) {
        log::warn("the tunnel " + key.first + " from " + key.second + ": " + result.error);
    }
}

void FarEnds::ask_dialler(Ask ask, const Key& key, const HostPort& target,
                          const Dialler::Done& done) {
    host_.setup.post([=, this] {
        (dialler_.*ask)(target, [=, this](const Dialler::Result& result) {
            host_.control.post([=, this] {
                note(key, result);
                done(result);
            });
        });
    });
}

void FarEnds::check(const std::string& peer, const Fields& request, const Answered& done) {
    const Key key{id_in(request), peer};
    if (const End* end = meet(key, target_in(request), done)) {
        ask_dialler(&Dialler::check, key, end->target, [this, done](const Dialler::Result& result) {
            if (result.error.empty()) {
                table_.start_demuxes();
            }
            done(outcome_of(result));
        });
    }
}

void FarEnds::open(const std::string& peer, const Fields& request, const Answered& done) {
    const Key key{id_in(request), peer};
    const HostPort target = target_in(request);
    const Address near = address_in(request);
    const auto key_hash =
        static_cast<std::int32_t>(field(request, "key_hash", syntax::number(0, INT32_MAX)));
    const End* end = meet(key, target, done);
    if (end == nullptr) {
        return;
    }
    const auto on_dialled = [this, near, done](const Address& own, const Dialler::Result& result) {
        if (!result.socket) {
            table_.release(own, result.is_refusal ? Ending::not_allowed : Ending::dial_failed);
            done(outcome_of(result));
            return;
        }
        table_.connect(own, tunnel::End::far, std::move(*result.socket), near);
        // The worker must have the connection before its first segment can come.
        host_.dataplane.send(own.worker, dataplane::command::Barrier{},
                             [own, done](auto&) { done({std::nullopt, to_json(fields_of(own))}); });
    };
    table_.reserve(end->usage, key_hash, [=, this](std::optional<Address> own) {
        if (own) {
            ask_dialler(&Dialler::dial, key, target, std::bind_front(on_dialled, *own));
        } else {
            done({wire::Fault::busy, table_.refusal()});
        }
    });
}

void FarEnds::recheck() {
    for (const auto& [key, end] : ends_) {
        ask_dialler(&Dialler::check, key, end.target, [](const Dialler::Result&) {});
    }
}

bool FarEnds::has(const std::string& id) const {
    const Time now = Clock::now();
    return std::ranges::any_of(ends_, [&](const auto& entry) {
        const auto& [key, end] = entry;
        return key.first == id && !end.is_refused && !is_forgotten(end, now);
    });
}

bool FarEnds::remove(const std::string& id) {
    const auto first = ends_.lower_bound({id, ""});
    auto last = first;
    for (; last != ends_.end() && last->first.first == id; ++last) {
        table_.remove(*last->second.usage);
    }
    const bool had_any = first != last;
    ends_.erase(first, last);
    return had_any;
}

void FarEnds::describe(std::vector<TunnelStatus>& tunnels) const {
    const Time now = Clock::now();
    for (const auto& [key, end] : ends_) {
        if (!is_forgotten(end, now)) {
            tunnels.push_back(end.usage->status_of({.id = key.first,
                                                    .peer = key.second,
                                                    .target = end.target.to_string(),
                                                    .state = end.is_refused   ? "DOWN"
                                                             : end.is_failing ? "RECOVERING"
                                                                              : "ACTIVE",
                                                    .last_error = end.last_error}));
        }
    }
}

} // namespace trunkline::gateway::tunnel
