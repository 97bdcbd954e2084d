// How a holder's frames are found again.

#include "store/store.hh"
#include "wire/frame.hh"

namespace trunkline::storage {
namespace {

using Piece = Page::Piece;

/// Pages are large while few are out. One frame can be larger than either.
constexpr std::size_t large_page_bytes = 4 * mib;
constexpr std::size_t small_page_bytes = 32 * kib;
constexpr std::size_t large_pages_bytes_max = 32 * mib;

/// Adds the claim's frames from `first` up to `end`. False if they are not what it says.
bool copy_frames(const Claim& claim, Bytes body, std::uint64_t first, std::uint64_t end,
                 std::vector<std::byte>& to) {
    std::uint64_t number = claim.first;
    for (const Extent place : claim.places) {
        const Bytes frames = body.first(place.end).subspan(place.begin);
        std::size_t from = 0;
        std::size_t until = claim.kind == Claim::Kind::gap ? frames.size() : 0;
        for (; until < frames.size() && number < end; ++number) {
            const std::optional<wire::Frame> frame = wire::Frame::parse(frames.subspan(until));
            if (!frame || frame->size() > frames.size() - until) {
                return false;
            }
            until += frame->size();
            from = number < first ? until : from;
        }
        const Bytes wanted = frames.first(until).subspan(from);
        to.insert(to.end(), wanted.begin(), wanted.end());
    }
    return claim.kind == Claim::Kind::gap || number == end;
}

} // namespace

bool Store::serve_reads() {
    bool has_read = !opens_.empty();
    bool needs_sync = !opens_.empty();
    for (const HolderId id : std::exchange(readable_, {})) {
        Holder* const holder = find(id);
        for (auto [next, end] = reads_.equal_range(id); holder != nullptr && next != end;) {
            Request& request = *next->second;
            auto& asked = std::get<request::Read>(request.body);
            const bool only_looks = holder->kind >= HolderKind::queue;
            std::unique_ptr<Page> page = read(*holder, asked.from);
            if (!page && (!only_looks || holder->unsettled_from(asked.from).first < holder->end)) {
                ++next;
                continue;
            }
            if (page && !only_looks) {
                if (holder->reader != asked.reader) {
                    open_reader(*holder, asked.reader);
                    needs_sync |= holder->kind == HolderKind::durable;
                }
                const Piece& last = page->pieces.back();
                holder->handed_until = std::max(holder->handed_until, last.first + last.count);
            }
            if (page) {
                page->handed_until =
                    only_looks ? holder->handed_until : holder->handed_before_reader;
                page_bytes_ += page->bytes.capacity();
                asked.page = page.get();
                pages_.emplace(asked.page, std::move(page));
            }
            next = reads_.erase(next);
            answer(request);
            has_read = true;
        }
    }
    // After a power cut, that it had a reader is all that says its frames may have been seen. A
    // disk that fails must still be read, since that is what makes room.
    if (needs_sync) {
        attempt([this] { sync(); });
    }
    for (Request* const request : std::exchange(opens_, {})) {
        answer(*request);
    }
    return has_read;
}

/// Null if there is nothing, or if the disk fails. It is then tried again with the upkeep.
std::unique_ptr<Page> Store::read(Holder& holder, std::uint64_t from) try {
    auto page = std::make_unique<Page>();
    const std::size_t bytes_max =
        page_bytes_ < large_pages_bytes_max ? large_page_bytes : small_page_bytes;
    std::uint64_t number = from;
    while (page->bytes.size() < bytes_max && page->pieces.size() < bytes_max / kib) {
        const auto [first, end] = holder.unsettled_from(number);
        const auto portion =
            std::ranges::upper_bound(holder.portions, first, {}, &Holder::Portion::end);
        number = first;
        if (first >= holder.end) {
            break;
        }
        if (first < holder.dropped_until) {
            number = std::min(end, holder.dropped_until);
            page->pieces.push_back({Piece::Kind::dropped, first, number - first});
        } else if (portion == holder.portions.end() || portion->first > first) {
            note_damaged(holder, number,
                         portion == holder.portions.end() ? holder.end : portion->first, *page);
        } else {
            read_portion(holder, *portion, number, *page, bytes_max);
        }
    }
    return page->pieces.empty() ? nullptr : std::move(page);
} catch (const std::system_error& error) {
    fault_ = error.what();
    log_.note_read_failure(error.code());
    return nullptr;
}

void Store::note_damaged(Holder& holder, std::uint64_t& number, std::uint64_t until, Page& page) {
    while (number < until) {
        const auto [first, end] = holder.unsettled_from(number);
        number = std::max(first, std::min(end, until));
        if (first < number) {
            page.pieces.push_back({Piece::Kind::damaged, first, number - first});
            totals_.frames_damaged += number - first;
        }
    }
}

// A queue is read in several places at once.
Store::Bookmark& Store::bookmark_for(const Holder& holder, std::uint64_t segment,
                                     std::uint64_t number) {
    constexpr std::size_t queue_bookmarks_max = 8;
    std::vector<Bookmark>& known = bookmarks_[holder.serial];
    Bookmark best{segment, 0, 0};
    for (const Bookmark& one : known) {
        best = one.segment == segment && one.number <= number && one.number >= best.number ? one
                                                                                           : best;
    }
    if (known.size() >= (holder.kind >= HolderKind::queue ? queue_bookmarks_max : 1)) {
        known.erase(known.begin());
    }
    return known.emplace_back(best);
}

void Store::read_portion(Holder& holder, const Holder::Portion& portion, std::uint64_t& number,
                         Page& page, std::size_t bytes_max) {
    Bookmark& bookmark = bookmark_for(holder, portion.segment, number);
    std::optional<RecordReader> reader = log_.read(portion.segment, bookmark.offset);
    const auto has_room = [&] {
        return page.bytes.size() < bytes_max && page.pieces.size() < bytes_max / kib;
    };
    const std::size_t room = std::min<std::uint64_t>(bytes_max + 512 * kib, holder.bytes);
    if (page.bytes.empty() && room <= spare_page_.capacity() &&
        spare_page_.capacity() <= 2 * room) {
        page.bytes = std::exchange(spare_page_, {});
        page.bytes.clear();
    }
    page.bytes.reserve(room);
    while (number < portion.end && has_room()) {
        const std::optional<Record> record = reader ? reader->next() : std::nullopt;
        if (!record) {
            note_damaged(holder, number, portion.end, page);
            break;
        }
        const auto claim = std::ranges::find_if(record->claims, [&](const Claim& one) {
            return one.holder == holder.serial && one.kind != Claim::Kind::settlement;
        });
        if (claim == record->claims.end() || claim->end() <= number || claim->end() > portion.end) {
            continue;
        }
        bookmark = {portion.segment, record->offset, claim->first};
        note_damaged(holder, number, claim->first, page);
        const std::optional<Bytes> body = holder.unsettled_from(number).first < claim->end()
                                              ? reader->body_of(*record)
                                              : std::nullopt;
        while (number < claim->end()) {
            const auto [first, unsettled_end] = holder.unsettled_from(number);
            const std::uint64_t end = std::min(unsettled_end, claim->end());
            const std::size_t offset = page.bytes.size();
            number = first;
            if (first >= end) {
                break;
            }
            if (!body || !copy_frames(*claim, *body, first, end, page.bytes)) {
                page.bytes.resize(offset);
                note_damaged(holder, number, end, page);
                continue;
            }
            number = end;
            const Piece piece{claim->kind == Claim::Kind::gap ? Piece::Kind::gap
                                                              : Piece::Kind::frames,
                              first,
                              end - first,
                              claim->note,
                              offset,
                              page.bytes.size() - offset};
            // The others need each batch with its note.
            if (Piece* last = page.pieces.empty() ? nullptr : &page.pieces.back();
                (holder.kind == HolderKind::durable || holder.kind == HolderKind::subscriber) &&
                last != nullptr && last->kind == Piece::Kind::frames && piece.kind == last->kind &&
                last->first + last->count == first) {
                last->count += piece.count;
                last->size += piece.size;
            } else {
                page.pieces.push_back(piece);
            }
        }
        bookmark = {portion.segment, record->end(), claim->end()};
    }
    if (reader && reader->damaged_at()) {
        log_.segments().at(portion.segment).is_damaged = true;
    }
}

} // namespace trunkline::storage
