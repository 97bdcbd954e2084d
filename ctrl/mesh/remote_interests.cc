#include "ctrl/mesh/remote_interests.hh"

#include <ranges>

namespace trunkline::ctrl {

std::size_t RemoteInterests::bytes_of(const dataplane::Interest& interest) {
    constexpr std::size_t framing_bytes = 32;
    return framing_bytes * (interest.taker ? 3 : 1) + interest.topic.size() +
           interest.selector.size() + interest.pattern.size();
}

RemoteInterests::~RemoteInterests() {
    for (const auto& [interest, entry] : entries_) {
        temporaries_.count(interest, -1);
    }
}

bool RemoteInterests::add(const dataplane::Interest& interest, bool is_for_us,
                          std::uint64_t version) {
    const auto [added, is_new] = entries_.try_emplace(interest, std::make_shared<Entry>(version));
    if (is_new) {
        bytes_ += bytes_of(interest);
        temporaries_.count(interest, 1);
    }
    if (!is_new || !is_for_us) {
        return is_new;
    }
    Entry& entry = *added->second;
    if (interest.claim == dataplane::Claim::durable) {
        durables_version_ = version;
        ++durables_;
    }
    entry.id = ++last_id_;
    book_.add(entry.id, interest, nullptr);
    if (!interest.taker) {
        by_digest_[{interest.tenant, interest.digest()}] = added;
    }
    if (interest.has_filter()) {
        entry.is_unparsed = interest.pattern.empty();
        if (entry.is_unparsed) {
            unparsed_.insert(version);
        }
        compile_filter(output_, interest, added->second,
                       [this, kept = added](const dataplane::selector::Filter::Compiled& compiled) {
                           on_compiled(kept->first, *kept->second, compiled.filter);
                       });
    }
    return true;
}

void RemoteInterests::on_compiled(const dataplane::Interest& interest, Entry& entry,
                                  FilterRef filter) {
    note_parsed(entry);
    if (filter) {
        entry.filter = std::move(filter);
        book_.add(++last_id_, interest, entry.filter);
        book_.remove(std::exchange(entry.id, last_id_), interest);
    }
    on_change_();
}

void RemoteInterests::note_parsed(Entry& entry) {
    if (std::exchange(entry.is_unparsed, false)) {
        unparsed_.erase(unparsed_.find(entry.version));
    }
}

bool RemoteInterests::remove(const dataplane::Interest& interest) {
    const auto removed = entries_.extract(interest);
    if (removed && removed.mapped()->id != 0) {
        durables_ -= interest.claim == dataplane::Claim::durable ? 1 : 0;
        note_parsed(*removed.mapped());
        book_.remove(removed.mapped()->id, interest);
        if (!interest.taker) {
            by_digest_.erase({interest.tenant, interest.digest()});
        }
    }
    if (removed) {
        bytes_ -= bytes_of(interest);
        temporaries_.count(interest, -1);
    }
    return !removed.empty();
}

std::uint64_t RemoteInterests::version_of(const dataplane::Interest& interest) const {
    const auto found = entries_.find(interest);
    return found != entries_.end() ? found->second->version : 0;
}

std::pair<const dataplane::Interest*, FilterRef> RemoteInterests::find(dataplane::TenantId tenant,
                                                                       std::uint64_t digest) const {
    const auto found = by_digest_.find({tenant, digest});
    if (found == by_digest_.end()) {
        return {};
    }
    const auto& [interest, entry] = *found->second;
    return {entry->filter || !interest.has_filter() ? &interest : nullptr, entry->filter};
}

std::vector<dataplane::Interest> RemoteInterests::all() const {
    const auto interests = entries_ | std::views::keys;
    return {interests.begin(), interests.end()};
}

} // namespace trunkline::ctrl
