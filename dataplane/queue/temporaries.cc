#include "dataplane/queue/temporaries.hh"

namespace trunkline::dataplane {

void Temporaries::erase(Place place) {
    if (const auto found = log_.find(place); found != log_.end()) {
        by_name_.erase({place.first, found->second.name});
        log_.erase(found);
    }
}

void Temporaries::apply(const command::NoteTemporaries& changes) {
    constexpr std::size_t gone_max = 16384;
    std::optional<TenantId> woken;
    for (const auto& [tenant, name, is_there, maker] : changes.changes) {
        if (const auto known = by_name_.find({tenant, name}); known != by_name_.end()) {
            erase({tenant, known->second});
        }
        const Place place{tenant, ++last_serial_};
        const Entry& entry = log_.emplace(place, Entry{std::pmr::string(name, log_.get_allocator()),
                                                       is_there, maker})
                                 .first->second;
        by_name_.emplace(std::pair(tenant, std::string_view(entry.name)), place.second);
        if (!is_there) {
            gone_.push_back(place);
        }
        if (gone_.size() > gone_max) {
            erase(gone_.front());
            gone_.pop_front();
        }
        if (std::exchange(woken, tenant) != tenant) {
            for (Watch& watch : watches_) {
                if (watch.tenant_ == tenant) {
                    watch.job_.wake();
                }
            }
        }
    }
}

bool Temporaries::is_anothers(TenantId tenant, std::string_view name, std::uint64_t maker) const {
    return state_of(tenant, name) == State::there &&
           log_.at({tenant, by_name_.at({tenant, name})}).maker != maker;
}

Temporaries::State Temporaries::state_of(TenantId tenant, std::string_view name) const {
    const auto found = by_name_.find({tenant, name});
    return found == by_name_.end()                     ? State::unknown
           : log_.at({tenant, found->second}).is_there ? State::there
                                                       : State::gone;
}

std::optional<Temporaries::Change> Temporaries::after(TenantId tenant, std::uint64_t serial) const {
    const auto next = log_.upper_bound({tenant, serial});
    return next != log_.end() && next->first.first == tenant
               ? std::optional(Change{next->first.second, next->second.name, next->second.is_there})
               : std::nullopt;
}

void Temporaries::watch(TenantId tenant, Watch& watch) {
    watch.stop();
    watch.tenant_ = tenant;
    watches_.push_back(watch);
}

TemporaryGate::Verdict TemporaryGate::check(TenantId tenant, std::string_view name, Time now) {
    constexpr Duration patience = std::chrono::seconds(2);
    const Temporaries::State state = temporaries_.state_of(tenant, name);
    const bool is_unheard_of =
        state == Temporaries::State::unknown && wire::kind_of(name) == wire::Kind::temporary_topic;
    if (is_unheard_of && now >= waits_again_at_) {
        waits_until_ = std::min(waits_until_, now + patience);
        if (now < waits_until_) {
            temporaries_.watch(tenant, watch_);
            return Verdict::waits;
        }
        waits_again_at_ = now + 4 * patience;
    }
    waits_until_ = never;
    watch_.stop();
    return is_unheard_of || state == Temporaries::State::gone ? Verdict::is_gone : Verdict::goes;
}

} // namespace trunkline::dataplane
