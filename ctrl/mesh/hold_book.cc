#include "ctrl/mesh/hold_book.hh"

namespace trunkline::ctrl {
namespace {

/// In one message. Past it, a full subscription is left to its tenant's memory.
constexpr int holds_max = 65536;

} // namespace

void HoldBook::set(dataplane::SubscriptionKey key, dataplane::HoldDepth depth) {
    if (depth > 0) {
        own_[key] = depth;
        on_change_();
    } else if (own_.erase(key) > 0) {
        on_change_();
    }
}

void HoldBook::want(std::map<Key, Wanted>& all, Key key, const Wanted& wanted) {
    dataplane::HoldDepth& depth = all.try_emplace(key, wanted).first->second.depth;
    depth = std::max(depth, wanted.depth);
}

std::vector<dataplane::Holds> HoldBook::update(Time now) {
    std::map<Key, Wanted> all;
    const auto hold = [&](const auto& full, dataplane::HoldDepth depth) {
        want(all, {full.interest.tenant, full.interest.digest()},
             {&full.interest, full.filter, depth});
    };
    for (const auto& [key, depth] : own_) {
        const Durables::Durable* const durable = durables_.read_by(key);
        durable != nullptr ? hold(*durable, depth) : hold(*local_.subscriptions().at(key), depth);
    }
    for (const Durables::Name& name : durables_.full()) {
        if (const Durables::Durable& durable = *durables_.all().at(name); durable.filter) {
            hold(durable, 1);
        }
    }
    advertise(all, now);
    add_remote(all);
    enter(all);

    std::vector<dataplane::Holds> holds;
    holds.reserve(books_.size());
    for (auto& [depth, book] : books_) {
        holds.push_back({depth, book.snapshot()});
    }
    return holds;
}

void HoldBook::advertise(const std::map<Key, Wanted>& own, Time now) {
    proto::Holds holds;
    for (const auto& [key, wanted] : own) {
        if (wire::scope_of(wanted.interest->topic) != wire::Scope::gateway &&
            holds.holds_size() < holds_max) {
            proto::Holds::Hold& hold = *holds.add_holds();
            hold.set_tenant(key.first);
            hold.set_interest(key.second);
            hold.set_depth(wanted.depth);
        }
    }
    directory_.set_own_holds(std::move(holds), now);
}

// A gateway that is gone holds nobody back, and nor does one behind a link that sheds.
void HoldBook::add_remote(std::map<Key, Wanted>& all) const {
    for (const auto& [run, peer] : peers_.all()) {
        if (peer.reach >= dataplane::Reach::unreachable || peer.sheds ||
            peer.leaving == Leaving::closing) {
            continue;
        }
        const Directory::Entry& entry = *directory_.find(run);
        for (const proto::Holds::Hold& hold : entry.holds.holds()) {
            const auto [interest, filter] = entry.interests->find(hold.tenant(), hold.interest());
            const auto depth = static_cast<dataplane::HoldDepth>(
                std::clamp<std::uint32_t>(hold.depth(), 1, dataplane::cycle_depth));
            if (interest != nullptr) {
                want(all, {hold.tenant(), hold.interest()}, {interest, filter, depth});
            }
        }
    }
}

void HoldBook::enter(const std::map<Key, Wanted>& all) {
    is_entering_ = true;
    std::erase_if(entered_, [&](const auto& entry) {
        const auto& [key, entered] = entry;
        const auto wanted = all.find(key);
        const bool is_gone = wanted == all.end() || wanted->second.depth != entered.depth;
        if (is_gone) {
            books_.at(entered.depth).remove(entered.id, entered.interest);
        }
        return is_gone;
    });
    const auto on_indexed = [this] {
        if (!is_entering_) {
            on_change_();
        }
    };
    for (const auto& [key, wanted] : all) {
        if (!entered_.contains(key)) {
            entered_.emplace(key, Entered{*wanted.interest, wanted.depth, ++last_id_});
            books_
                .try_emplace(wanted.depth, InterestBook::Manner::exact, self_.config.workers,
                             output_, on_indexed)
                .first->second.add(last_id_, *wanted.interest, wanted.filter);
        }
    }
    std::erase_if(books_, [](const auto& entry) { return entry.second.empty(); });
    is_entering_ = false;
}

} // namespace trunkline::ctrl
