#pragma once

#include "dataplane/match/key.hh"

#include <limits>

namespace trunkline::dataplane::selector {

/// From keys to small numbers. It is one flat array, so that a look-up touches one cache line.
class KeyTable {
public:
    static constexpr std::uint32_t absent = std::numeric_limits<std::uint32_t>::max();

    std::uint32_t find(Key key) const { return slots_[place_of(key)].number; }

    /// The key's number, which is `number` if the key is new.
    std::uint32_t find_or_add(Key key, std::uint32_t number) {
        if (const std::uint32_t known = find(key); known != absent) {
            return known;
        }
        if (++count_ * 2 > slots_.size()) {
            grow();
        }
        slots_[place_of(key)] = {key, number};
        return number;
    }

private:
    struct Slot {
        Key key = 0;
        std::uint32_t number = absent;
    };

    std::size_t place_of(Key key) const {
        const std::size_t mask = slots_.size() - 1;
        std::size_t place = key & mask;
        while (slots_[place].number != absent && slots_[place].key != key) {
            place = (place + 1) & mask;
        }
        return place;
    }

    void grow() {
        std::vector<Slot> old(slots_.size() * 2);
        old.swap(slots_);
        for (const Slot& slot : old) {
            if (slot.number != absent) {
                slots_[place_of(slot.key)] = slot;
            }
        }
    }

    std::vector<Slot> slots_ = std::vector<Slot>(8);
    std::size_t count_ = 0;
};

} // namespace trunkline::dataplane::selector
