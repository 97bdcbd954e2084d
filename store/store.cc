#include "store/store.hh"

#include "base/overloaded.hh"

namespace trunkline::storage {

Store::Store(Disk& disk, Limits limits, std::uint32_t salt, Answer answer)
    : disk_(disk), seed_(salt), limits_(limits), answer_(std::move(answer)), catalogue_(disk, salt),
      basics_(catalogue_.load_basics()), log_(disk, static_cast<std::uint32_t>(basics_.salt)) {
    recover();
}

Holder* Store::find(HolderId id) {
    const auto found = holders_.find(id);
    return found != holders_.end() ? &found->second : nullptr;
}

Holder& Store::add(Holder holder) {
    const HolderId id = holder.id();
    Holder& added = holders_.emplace(id, std::move(holder)).first->second;
    by_serial_.emplace(added.serial, &added);
    for (const Holder::Portion& portion : std::exchange(added.portions, {})) {
        added.add(portion);
    }
    count_bytes(added, static_cast<std::int64_t>(added.bytes));
    return added;
}

Holder& Store::add_for(const request::Append& append) {
    const std::uint64_t serial = ++basics_.last_serial;
    const std::uint64_t first = append.kind == HolderKind::queue
                                    ? mix(mix(seed_, basics_.salt), serial) >> 2U
                                    : append.first;
    changed_.insert(serial);
    has_new_holders_ = true;
    return add({.serial = serial,
                .kind = append.kind,
                .tenant = append.tenant,
                .shard = append.shard,
                .name = std::string(append.name.view()),
                .first = first,
                .end = first});
}

void Store::erase(HolderId id) {
    Holder& holder = holders_.at(id);
    count_bytes(holder, -static_cast<std::int64_t>(holder.bytes));
    by_serial_.erase(holder.serial);
    bookmarks_.erase(holder.serial);
    holders_.erase(id);
    may_reclaim_ = true;
}

void Store::count_bytes(const Holder& holder, std::int64_t more) {
    const auto count = [more](auto& sums, const auto& key) {
        sums[key] += more;
        if (sums[key] == 0) {
            sums.erase(key);
        }
    };
    count(bytes_by_tenant_, holder.tenant);
    if (holder.kind == HolderKind::gateway) {
        count(bytes_by_gateway_, holder.name);
    }
}

// A gateway or a subscription may hold as much as is still free, and a tenant three times that. So
// whoever comes next finds room. The last eighth is for frames that were on their way.
bool Store::is_full(const Holder& holder) const {
    const auto sum_of = [](const auto& sums, const auto& key) {
        const auto found = sums.find(key);
        return found != sums.end() ? found->second : 0;
    };
    const std::uint64_t shared = limits_.bytes / 8 * 7;
    const std::uint64_t free = shared - std::min(shared, log_.bytes());
    const std::uint64_t own =
        holder.kind == HolderKind::gateway ? sum_of(bytes_by_gateway_, holder.name) : holder.bytes;
    return own >= free || sum_of(bytes_by_tenant_, holder.tenant) >= 3 * free;
}

/// `change` adds, settles or drops frames.
void Store::advance(Holder& holder, const std::function<void()>& change) {
    const std::uint64_t before = holder.bytes;
    const std::uint64_t end_before = holder.end;
    change();
    count_bytes(holder, static_cast<std::int64_t>(holder.bytes - before));
    changed_.insert(holder.serial);
    if (holder.end == end_before) {
        // A long list of settlements is worth writing only with the upkeep.
        has_settlements_ |= !ends_with_run(holder.kind) && holder.settled.size() < 1024;
        may_reclaim_ = true;
    }
}

void Store::answer(Request& request) {
    const Holder* const holder = find(request.holder);
    request.standing = holder != nullptr
                           ? Request::Standing{holder->first, holder->end, is_full(*holder)}
                           : Request::Standing{.is_full = is_full(Holder{})};
    answer_(request);
}

void Store::take(Request& request) {
    if (const auto spent = pages_.extract(std::exchange(request.spent, nullptr))) {
        page_bytes_ -= spent.mapped()->bytes.capacity();
        if (spent.mapped()->bytes.capacity() > spare_page_.capacity()) {
            spare_page_ = std::move(spent.mapped()->bytes);
        }
    }
    Holder* const holder = find(request.holder);
    std::visit(Overloaded{
                   [&](const request::Append&) { appends_.push_back(&request); },
                   [&](const request::Read&) {
                       reads_.emplace(request.holder, &request);
                       readable_.insert(request.holder);
                   },
                   [&](const request::Settle& settle) {
                       if (holder != nullptr) {
                           advance(*holder, [&] { holder->settle(settle.first, settle.end); });
                       }
                       answer(request);
                   },
                   [&](const request::Ask&) { answer(request); },
                   [&](const request::Open& open) {
                       if (holder != nullptr) {
                           open_reader(*holder, open.reader);
                       }
                       opens_.push_back(&request);
                   },
                   [&](const request::Sync&) { syncs_.push_back(&request); },
                   [&](const request::Close& close) {
                       close_reader(request.holder, close);
                       answer(request);
                   },
               },
               request.body);
}

void Store::open_reader(Holder& holder, std::uint64_t reader) {
    holder.reader = reader;
    holder.handed_before_reader = holder.handed_until;
    changed_.insert(holder.serial);
    has_settlements_ = true;
}

void Store::close_reader(HolderId id, const request::Close& close) {
    for (auto [next, end] = reads_.equal_range(id); next != end;) {
        Request& request = *next->second;
        const bool is_its = std::get<request::Read>(request.body).reader == close.reader;
        next = is_its ? reads_.erase(next) : std::next(next);
        if (is_its) {
            answer(request);
        }
    }
    appends_.remove_if([&](Request* request) {
        const bool is_void =
            request->holder == id && ends_with_run(std::get<request::Append>(request->body).kind);
        if (is_void) {
            answer(*request);
        }
        return is_void;
    });
    Holder* const holder = find(id);
    if (holder != nullptr && ends_with_run(holder->kind)) {
        erase(id);
    } else if (holder != nullptr && holder->kind >= HolderKind::queue && holder->frames() == 0) {
        changed_.insert(holder->serial);
        erase(id);
    } else if (holder != nullptr && holder->reader == close.reader) {
        holder->reader = 0;
        holder->handed_until = std::max(holder->handed_before_reader, close.handed_until);
        changed_.insert(holder->serial);
        has_settlements_ = true;
    }
}

void Store::add_durable(std::uint64_t tenant, const std::string& name, const std::string& terms) {
    Holder holder{.serial = ++basics_.last_serial,
                  .kind = HolderKind::durable,
                  .tenant = tenant,
                  .name = name,
                  .terms = terms};

    changed_.insert(holder.serial);
    const HolderId id = add(std::move(holder)).id();
    try {
        sync();
    } catch (const std::runtime_error&) {
        erase(id); // The next commit takes it out again, in case this one got through.
        changed_.insert(basics_.last_serial);
        throw;
    }
}

void Store::remove(HolderId id) {
    if (const Holder* holder = find(id)) {
        commit([&] { catalogue_.remove_holder(holder->serial); });
        totals_.frames_let_go += holder->frames();
        erase(id);
        attempt([this] { sync(); });
    }
}

void Store::drop_gateway(const std::string& name, bool is_loss) {
    for (auto& entry : holders_) {
        if (Holder& holder = entry.second;
            holder.kind == HolderKind::gateway && holder.name == name) {
            totals_.frames_let_go += holder.frames();
            advance(holder, [&] {
                holder.drop_until(holder.end);
                holder.settle(0, is_loss ? 0 : holder.end);
            });
        }
    }
    sync([&] { catalogue_.remove_gateway(name); });
}

void Store::remember(const std::map<std::string, std::string>& gateways) {
    sync([&] {
        for (const auto& [name, memory] : gateways) {
            memory.empty() ? catalogue_.remove_gateway(name)
                           : catalogue_.save_gateway(name, memory);
        }
    });
}

Summary Store::summary() const {
    Summary summary = totals_;
    for (const auto& [id, holder] : holders_) {
        if (const bool has_no_room = is_full(holder); holder.frames() > 0 || has_no_room) {
            summary.held.push_back({id, holder.kind, holder.tenant, holder.name, holder.frames(),
                                    holder.bytes, holder.oldest_ms(), has_no_room,
                                    holder.first_kept() < holder.inherited_until});
        }
    }
    summary.used_bytes = log_.bytes();
    summary.bytes_max = limits_.bytes;
    summary.fault = fault_;
    summary.syncs = log_.syncs();
    return summary;
}

} // namespace trunkline::storage
