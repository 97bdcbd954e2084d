// Keeping the catalogue up to date, and giving room back.

#include "store/store.hh"

namespace trunkline::storage {
namespace {

constexpr std::uint64_t upkeep_spacing_ms = 1000;
constexpr std::uint64_t hour_ms = 3'600'000;
/// An open segment that nobody needs is closed and removed after this long without a write.
constexpr std::uint64_t lull_ms = 5000;
/// An origin keeps frames for its own store_max_age_sec, which may be longer than ours.
constexpr std::uint64_t mark_lifetime_ms_min = hour_ms * 24 * 30;

/// A step of the wall clock in either direction counts as time that has passed.
bool has_passed(std::uint64_t span_ms, std::uint64_t since_ms, std::uint64_t now_ms) {
    return now_ms - since_ms >= span_ms;
}

} // namespace

std::uint64_t Store::segment_bytes() const {
    return std::clamp<std::uint64_t>(limits_.bytes / 32, 32 * kib, 64 * mib);
}

void Store::commit(const std::function<void()>& more) {
    is_synced_ = false;
    catalogue_.commit([&] {
        catalogue_.save(basics_);
        for (const std::uint64_t serial : changed_) {
            if (const auto found = by_serial_.find(serial); found == by_serial_.end()) {
                catalogue_.remove_holder(serial);
            } else if (!ends_with_run(found->second->kind)) {
                catalogue_.save(*found->second);
            }
        }
        for (const auto& [serial, stream] : changed_marks_) {
            if (const auto found = by_serial_.find(serial); found != by_serial_.end()) {
                catalogue_.save_mark(*found->second, stream);
            }
        }
        if (more) {
            more();
        }
    });
    changed_.clear();
    changed_marks_.clear();
    has_settlements_ = false;
}

void Store::sync(const std::function<void()>& more) {
    commit(more);
    disk_.sync_catalogue();
    is_synced_ = true;
    has_new_holders_ = false;
}

bool Store::has_upkeep() const {
    return !appends_.empty() || !syncs_.empty() || !changed_.empty() || !is_synced_ ||
           may_reclaim_ || must_seal_ || !fault_.empty();
}

bool Store::attempt(const std::function<void()>& work) try {
    work();
    return true;
} catch (const std::runtime_error& error) {
    fault_ = error.what();
    return false;
}

void Store::keep_up(std::uint64_t now_ms) {
    if (!has_passed(upkeep_spacing_ms, kept_up_ms_, now_ms)) {
        if (has_settlements_ && fault_.empty()) {
            attempt([this] { commit(); });
        }
        return;
    }
    kept_up_ms_ = now_ms;
    std::vector<std::byte>().swap(spare_page_);
    if (std::exchange(group_bytes_peak_, 0) < records_.capacity() / 4) {
        std::vector<std::byte>().swap(records_);
    }
    if (!fault_.empty()) {
        for (const auto& [id, request] : reads_) {
            readable_.insert(id);
        }
    }
    drop_aged(now_ms);
    const bool is_saved = (changed_.empty() && is_synced_) || attempt([this] { sync(); });
    for (Request* const request : is_saved ? std::exchange(syncs_, {}) : decltype(syncs_)()) {
        answer(*request);
    }
    // A full disk may refuse the catalogue until this has made room. At worst, a power cut then
    // turns frames that were settled into a gap.
    const bool is_tidy = attempt([&] { tidy(now_ms); });
    if (attempt([&] { reclaim(now_ms); }) && is_tidy && is_saved && appends_.empty()) {
        fault_.clear();
    }
}

void Store::finish() {
    for (auto& [id, holder] : holders_) {
        if (holder.kind != HolderKind::queue && std::exchange(holder.reader, 0) != 0) {
            changed_.insert(holder.serial);
        }
    }
    sync();
}

void Store::drop_aged(std::uint64_t now_ms) {
    for (auto& entry : holders_) {
        Holder& holder = entry.second;
        while (holder.kind == HolderKind::gateway && !holder.portions.empty() &&
               holder.portions.front().newest_ms + limits_.age_ms < now_ms) {
            const std::uint64_t before = holder.frames();
            advance(holder, [&] { holder.drop_until(holder.portions.front().end); });
            totals_.frames_too_old += before - holder.frames();
        }
        // Frames age by the portion, so none may span much of their time.
        if (holder.kind == HolderKind::gateway && !holder.portions.empty() &&
            holder.portions.back().segment >= basics_.open_segment &&
            holder.portions.back().oldest_ms + limits_.age_ms / 16 < now_ms) {
            must_seal_ = true;
        }
    }
}

void Store::tidy(std::uint64_t now_ms) {
    if (has_passed(hour_ms, marks_swept_ms_, now_ms)) {
        marks_swept_ms_ = now_ms;
        const std::uint64_t lifetime = std::max(2 * limits_.age_ms, mark_lifetime_ms_min);
        const std::uint64_t oldest = now_ms - std::min(now_ms, lifetime);
        std::size_t swept = 0;
        for (auto& [id, holder] : holders_) {
            swept += std::erase_if(
                holder.marks, [&](const auto& mark) { return mark.second.written_ms < oldest; });
        }
        if (swept > 0) {
            commit([&] { catalogue_.remove_marks_before(oldest); });
        }
    }
    if (must_seal_ && appends_.empty()) {
        seal();
    }
}

void Store::reclaim(std::uint64_t now_ms) {
    if (!may_reclaim_) {
        return;
    }
    std::map<std::uint64_t, std::uint64_t> live;
    for (const auto& [id, holder] : holders_) {
        for (const Holder::Portion& portion : holder.portions) {
            live[portion.segment] += portion.live_bytes() + 1;
        }
    }
    bool has_more = false;
    std::vector<std::uint64_t> unused;
    std::optional<std::uint64_t> sparse;
    for (auto& [number, segment] : log_.segments()) {
        const std::uint64_t bytes = live.contains(number) ? live.at(number) : 0;
        if (number >= basics_.open_segment) {
            has_more |= bytes == 0;
        } else if (bytes == 0) {
            unused.push_back(number);
        } else if (4 * bytes < std::min(segment.bytes, segment.compacted_bytes) &&
                   !segment.is_damaged) {
            // Not one that somebody is working through.
            sparse = std::exchange(segment.seen_bytes, bytes) == bytes ? number : sparse;
            has_more = true;
        }
    }
    for (const std::uint64_t number : unused) {
        log_.remove(number);
    }
    if (!unused.empty()) {
        commit([&] {
            for (const std::uint64_t number : unused) {
                catalogue_.remove_segment(number);
            }
        });
    }
    if (sparse) {
        log_.segments().at(*sparse).compacted_bytes = live.at(*sparse);
        compact(*sparse);
    }
    may_reclaim_ = has_more;
    if (log_.bytes_of(basics_.open_segment) > 0 && !live.contains(basics_.open_segment) &&
        (has_passed(lull_ms, written_ms_, now_ms) || !fault_.empty())) {
        seal();
    }
}

// Otherwise a few frames for a gateway that is away would keep everyone's on the disk.
void Store::compact(std::uint64_t segment) {
    for (auto& [serial, known] : bookmarks_) {
        std::erase_if(known, [&](const Bookmark& one) { return one.segment == segment; });
    }
    log_.compact(segment, [this](const Record& record) {
        return std::ranges::any_of(record.claims, [this](const Claim& claim) {
            const auto found = by_serial_.find(claim.holder);
            return found != by_serial_.end() &&
                   found->second->unsettled_in(claim.first, claim.end()) > 0;
        });
    });
}

} // namespace trunkline::storage
