// How appends become records, and how records become what the holders have.

#include "store/store.hh"
#include "wire/identity.hh"
#include "wire/wildcard.hh"

namespace trunkline::storage {
namespace {

/// One sync covers this much at most, so that readers get their turns.
constexpr std::size_t group_bytes_max = 16 * mib;
constexpr std::uint64_t retry_after_ms = 1000;

/// Calls `visit(frame, place)`. A large frame's body need not all be in `bytes`.
void for_each_frame(Bytes bytes, std::span<const Extent> extents, const auto& visit) {
    for (const Extent extent : extents) {
        for (std::uint32_t offset = extent.begin; offset < extent.end;) {
            const std::optional<wire::Frame> frame = wire::Frame::parse(bytes.subspan(offset));
            if (!frame || frame->size() > extent.end - offset) {
                return;
            }
            const Extent place{offset, static_cast<std::uint32_t>(offset + frame->size())};
            visit(*frame, place);
            offset = place.end;
        }
    }
}

void add_extent(std::vector<Extent>& extents, Extent more) {
    if (!extents.empty() && extents.back().end >= more.begin) {
        extents.back().end = std::max(extents.back().end, more.end);
    } else {
        extents.push_back(more);
    }
}

/// For a frame that a holder must take only once, however often its client sends it.
std::optional<std::uint64_t> identity_in(const Holder& holder, const wire::Frame& frame) {
    return holder.kind == HolderKind::durable ? wire::identity_of(frame, holder.serial)
           : holder.kind == HolderKind::queue ? wire::identity_of(frame, holder.tenant)
                                              : std::nullopt;
}

/// A group as it lies in memory, read as if it were at `offset` of its segment.
class GroupFile final : public File {
public:
    GroupFile(Bytes records, std::uint64_t offset) : records_(records), offset_(offset) {}

    std::size_t read(std::uint64_t offset, MutableBytes into) override {
        Bytes rest = records_.subspan(offset - offset_);
        return move_bytes(rest, into);
    }
    void append(Bytes /*bytes*/) override {}
    void sync() override {}

private:
    Bytes records_;
    std::uint64_t offset_;
};

} // namespace

/// The appends that share a sync. It changes no holder, since the sync may fail.
class Store::Group {
public:
    explicit Group(const RecentSet& identities) : known_identities_(identities) {}

    std::size_t bytes() const { return bytes_; }

    /// `settlements` are claims of that kind.
    void add(const Holder& holder, request::Append& append, const std::vector<Claim>& settlements) {
        Pending& pending = pending_.try_emplace(holder.serial, holder.end).first->second;
        Claim claim{{.holder = holder.serial,
                     .first = holder.kind == HolderKind::overflow ? append.first : pending.end,
                     .kind = append.frames == nullptr ? Claim::Kind::gap : Claim::Kind::frames,
                     .note = append.note}};
        if (append.frames == nullptr) {
            claim.count = 1;
            claim.places = {{0, static_cast<std::uint32_t>(append.gap.size())}};
        } else if (holder.kind != HolderKind::durable || is_new(holder, pending, append.note)) {
            pick_frames(holder, append, claim);
        }
        append.first = claim.first;
        append.end = claim.end();
        if (claim.count == 0) {
            return;
        }
        // It may join an earlier record of these frames only if that keeps its holder's order.
        const auto [shared, is_first] = by_buffer_.try_emplace(append.frames, drafts_.size());
        if (is_first || append.frames == nullptr || shared->second < pending.drafts) {
            shared->second = drafts_.size();
            drafts_.push_back({&append});
            bytes_ += claim.bytes();
        }
        bytes_ += sizeof(ClaimHeader) + claim.places.size() * sizeof(Extent);
        pending.end = claim.end();
        pending.drafts = shared->second + 1;
        std::vector<Claim>& claims = drafts_[shared->second].claims;
        claims.push_back(std::move(claim));
        claims.insert(claims.end(), settlements.begin(), settlements.end());
    }

    void encode(std::vector<std::byte>& to, std::uint32_t salt, std::uint64_t now_ms) {
        for (Draft& draft : drafts_) {
            const std::vector<Bytes> body =
                draft.append->frames != nullptr ? pack(draft) : std::vector{draft.append->gap};
            append_record(to, salt, now_ms, draft.claims, body);
        }
    }

private:
    struct Pending {
        std::uint64_t end;
        std::size_t drafts = 0; // Up to the last that it has a claim in.
        std::map<std::uint64_t, std::uint64_t> positions;
    };
    struct Draft {
        const request::Append* append;
        std::vector<Claim> claims;
    };

    static bool is_new(const Holder& holder, Pending& pending, const Note& note) {
        const auto mark = holder.marks.find(note.stream);
        std::uint64_t& last =
            pending.positions
                .try_emplace(note.stream, mark != holder.marks.end() ? mark->second.position : 0)
                .first->second;
        return note.stream == 0 ||
               std::exchange(last, std::max(last, note.position)) < note.position;
    }

    void pick_frames(const Holder& holder, const request::Append& append, Claim& claim) {
        for_each_frame(append.frames->bytes(), append.extents,
                       [&](const auto& frame, Extent place) {
                           const auto identity = identity_in(holder, frame);
                           if (!identity || (!known_identities_.contains(*identity) &&
                                             identities_.insert(*identity).second)) {
                               add_extent(claim.places, place);
                               ++claim.count;
                           }
                       });
    }

    /// The frames that anyone claims. The claims' places become places among those.
    static std::vector<Bytes> pack(Draft& draft) {
        std::vector<Bytes> body;
        if (draft.append->frames->next) {
            for (const Buffer* part = draft.append->frames; part != nullptr;
                 part = part->next.get()) {
                body.push_back(part->bytes());
            }
            return body;
        }
        std::vector<Extent> claimed;
        for (const Claim& claim : draft.claims) {
            claimed.insert(claimed.end(), claim.places.begin(), claim.places.end());
        }
        std::ranges::sort(claimed, {}, &Extent::begin);
        std::vector<Extent> joined;
        for (const Extent extent : claimed) {
            add_extent(joined, extent);
        }
        std::vector<std::uint32_t> shifts;
        for (std::uint32_t packed = 0; const Extent extent : joined) {
            shifts.push_back(extent.begin - packed);
            packed += extent.end - extent.begin;
            body.push_back(draft.append->frames->bytes().first(extent.end).subspan(extent.begin));
        }
        for (Claim& claim : draft.claims) {
            for (Extent& place : claim.places) {
                const std::uint32_t shift =
                    shifts[std::ranges::lower_bound(joined, place.end, {}, &Extent::end) -
                           joined.begin()];
                place = {place.begin - shift, place.end - shift};
            }
        }
        return body;
    }

    const RecentSet& known_identities_;
    std::set<std::uint64_t> identities_;
    std::map<std::uint64_t, Pending> pending_; // By serial.
    std::map<const Buffer*, std::size_t> by_buffer_;
    std::vector<Draft> drafts_;
    std::size_t bytes_ = 0;
};

bool Store::write(std::uint64_t now_ms) {
    if (appends_.empty() || (now_ms < retry_ms_ && retry_ms_ - now_ms <= retry_after_ms)) {
        return false;
    }
    if (log_.bytes() >= limits_.bytes) {
        fail("it has used all of store_bytes", now_ms);
        return false;
    }
    Group group(identities_);
    const std::size_t bytes_max = std::min<std::uint64_t>(group_bytes_max, segment_bytes());
    auto last = appends_.begin();
    for (; last != appends_.end() && group.bytes() < bytes_max; ++last) {
        auto& append = std::get<request::Append>((*last)->body);
        Holder* holder = find((*last)->holder);
        if (holder == nullptr && append.kind != HolderKind::durable) {
            holder = &add_for(append);
        }
        std::vector<Claim> settlements;
        for (const auto& [id, first, end] : append.settlements) {
            if (const Holder* settled = first < end ? find(id) : nullptr) {
                settlements.push_back({{.holder = settled->serial,
                                        .first = first,
                                        .count = static_cast<std::uint32_t>(end - first),
                                        .kind = Claim::Kind::settlement}});
            }
        }
        if (holder != nullptr) {
            group.add(*holder, append, settlements);
        }
    }
    const auto salt = static_cast<std::uint32_t>(basics_.salt);
    records_.clear();
    group.encode(records_, salt, now_ms);
    group_bytes_peak_ = std::max(group_bytes_peak_, records_.size());

    std::uint64_t offset = 0;
    try {
        if (must_seal_ || log_.bytes_of(basics_.open_segment) >= segment_bytes()) {
            seal();
        } else if (has_new_holders_) {
            sync(); // A record must not outlast the serial that it names.
        }
        // After a failure the kernel may have dropped the pages and called them clean. So that
        // segment is sealed without them, and they are written anew to the next.
        must_seal_ = true;
        offset = records_.empty() ? 0 : log_.write(basics_.open_segment, records_);
        must_seal_ = false;
    } catch (const std::runtime_error& error) {
        fail(error.what(), now_ms);
        return false;
    }
    fault_.clear();
    GroupFile file(records_, offset);
    for (RecordReader reader(file, salt, offset, offset + records_.size());
         const std::optional<Record> record = reader.next();) {
        apply(*record,
              Bytes(records_).subspan(record->body_offset() - offset, record->header.body_bytes),
              basics_.open_segment);
    }
    basics_.synced_bytes = log_.bytes_of(basics_.open_segment);
    totals_.written_bytes += records_.size();
    written_ms_ = now_ms;
    while (appends_.begin() != last) {
        answer(*appends_.front());
        appends_.pop_front();
    }
    return true;
}

void Store::fail(const std::string& reason, std::uint64_t now_ms) {
    fault_ = reason;
    retry_ms_ = now_ms + retry_after_ms;
    may_reclaim_ = true;
}

/// `body` is nothing if it is damaged. Its frames then still have their numbers, as a gap.
void Store::apply(const Record& record, std::optional<Bytes> body, std::uint64_t segment) {
    const std::uint64_t time_ms = record.header.written_ms;
    for (const Claim& claim : record.claims) {
        const auto found = by_serial_.find(claim.holder);
        if (found == by_serial_.end()) {
            continue;
        }
        Holder& holder = *found->second;
        if (claim.kind == Claim::Kind::settlement) {
            advance(holder, [&] { holder.settle(claim.first, claim.end()); });
            continue;
        }
        readable_.insert(holder.id());
        if (holder.kind == HolderKind::durable && claim.note.stream != 0) {
            holder.note_position(claim.note, time_ms);
            changed_marks_.emplace(holder.serial, claim.note.stream);
        }
        if (body && claim.kind == Claim::Kind::frames) {
            note_frames(holder, claim, *body);
        }
        if (holder.portions.empty()) {
            bookmarks_[holder.serial] = {{segment, record.offset, claim.first}};
        }
        advance(holder, [&] {
            const std::uint64_t skipped_from =
                std::exchange(holder.end, std::max(holder.end, claim.end()));
            if (holder.kind == HolderKind::overflow) {
                holder.settle(skipped_from, claim.first);
            }
            holder.add({segment, claim.first, claim.end(), claim.bytes(), time_ms, time_ms});
        });
    }
}

void Store::note_frames(Holder& holder, const Claim& claim, Bytes body) {
    if (ends_with_run(holder.kind) || holder.kind == HolderKind::journal) {
        return;
    }
    std::string_view last_topic;
    for_each_frame(body, claim.places, [&](const wire::Frame& frame, Extent) {
        if (const auto identity = identity_in(holder, frame)) {
            identities_.add(*identity);
        } else if (holder.kind == HolderKind::gateway &&
                   std::exchange(last_topic, frame.topic()) != frame.topic()) {
            for (const std::uint64_t digest : wire::digests_of(frame.topic())) {
                holder.note_topic(digest);
            }
        }
    });
}

/// From now on the catalogue says what the segments hold, and a start need not read them.
void Store::seal() {
    const Catalogue::Basics before = basics_;
    if (!log_.segments().empty()) {
        basics_.open_segment = std::max(before.open_segment, log_.segments().rbegin()->first + 1);
    }
    basics_.synced_bytes = 0;
    try {
        sync([&] {
            for (const auto& [id, holder] : holders_) {
                for (auto portion = holder.portions.rbegin();
                     portion != holder.portions.rend() && portion->segment >= before.open_segment;
                     ++portion) {
                    catalogue_.save(holder, *portion);
                }
            }
        });
    } catch (const std::runtime_error&) {
        basics_ = before;
        must_seal_ = true;
        throw;
    }
    must_seal_ = false;
    may_reclaim_ = true;
}

void Store::recover() {
    for (Holder& holder : catalogue_.load_holders()) {
        std::erase_if(holder.portions, [&](const Holder::Portion& portion) {
            return portion.segment >= basics_.open_segment;
        });
        add(std::move(holder));
    }
    for (const auto& [number, segment] : log_.segments()) {
        if (number >= basics_.open_segment) {
            recover(number);
        }
    }
    for (auto& [id, holder] : holders_) {
        holder.inherited_until = holder.end;
        // How far its reader had got may have been lost with the power.
        if (std::exchange(holder.reader, 0) != 0) {
            holder.handed_until = holder.end;
            changed_.insert(holder.serial);
        }
    }
}

void Store::recover(std::uint64_t segment) {
    const std::uint64_t synced = segment == basics_.open_segment ? basics_.synced_bytes : 0;
    log_.sync(segment);
    must_seal_ = true;
    RecordReader reader = *log_.read(segment);
    std::uint64_t sound_until = segment_header.size();
    while (const std::optional<Record> record = reader.next()) {
        const std::optional<Bytes> body = reader.body_of(*record);
        // The tail is torn, and nothing from there on was confirmed.
        if (record->offset >= synced && (!body || record->offset > std::max(sound_until, synced))) {
            break;
        }
        apply(*record, body, segment);
        sound_until = record->end();
    }
    // With a catalogue that has never heard of it, a segment is somebody else's.
    log_.segments().at(segment).is_damaged =
        reader.damaged_at().value_or(log_.bytes_of(segment)) < synced || basics_.last_serial == 0;
}

} // namespace trunkline::storage
