#include "ctrl/mesh/remote_interests.hh"

#include <ranges>

namespace trunkline::ctrl {

std::size_t RemoteInterests::bytes_of(const dataplane::Interest& interest) {
    constexpr std::size_t framing_bytes = 32;
    return framing_bytes + interest.topic.size() + interest.selector.size() +
           interest.pattern.size();
}

bool RemoteInterests::add(const dataplane::Interest& interest, bool is_for_us) {
    using dataplane::selector::Filter;
    const auto [entry, is_new] = ids_.try_emplace(interest);
    bytes_ += is_new ? bytes_of(interest) : 0;
    if (!is_new || !is_for_us) {
        return is_new;
    }
    entry->second = std::make_shared<std::uint32_t>(++last_id_);
    book_.add(last_id_, interest,
              interest.selector.empty() ? nullptr : Filter::compile(interest.selector).filter);
    if (!interest.pattern.empty()) {
        compile_filter(output_, interest, entry->second,
                       [this, kept = entry](const Filter::Compiled& compiled) {
                           if (compiled.filter) {
                               book_.add(++last_id_, kept->first, compiled.filter);
                               book_.remove(std::exchange(*kept->second, last_id_), kept->first);
                           }
                       });
    }
    return true;
}

bool RemoteInterests::remove(const dataplane::Interest& interest) {
    const auto entry = ids_.extract(interest);
    if (entry && entry.mapped()) {
        book_.remove(*entry.mapped(), interest);
    }
    bytes_ -= entry ? bytes_of(interest) : 0;
    return !entry.empty();
}

std::vector<dataplane::Interest> RemoteInterests::all() const {
    const auto interests = ids_ | std::views::keys;
    return {interests.begin(), interests.end()};
}

} // namespace trunkline::ctrl
