#include "tests/sim/disk.hh"

#include <algorithm>
#include <sqlite3.h>
#include <system_error>

namespace trunkline::sim {

class Disk::File final : public storage::File {
public:
    File(Disk& disk, std::shared_ptr<Content> content)
        : disk_(disk), content_(std::move(content)) {}

    std::size_t read(std::uint64_t offset, MutableBytes into) override {
        if (offset <= disk_.unreadable_at && disk_.unreadable_at - offset < into.size()) {
            throw std::system_error(EIO, std::generic_category(), "cannot read");
        }
        Bytes rest = Bytes(content_->bytes).subspan(std::min(offset, content_->bytes.size()));
        return move_bytes(rest, into);
    }

    void append(Bytes bytes) override {
        bytes = disk_.is_full ? bytes.first(disk_.random_() % (bytes.size() + 1)) : bytes;
        content_->bytes.insert(content_->bytes.end(), bytes.begin(), bytes.end());
        if (disk_.is_full) {
            throw std::system_error(ENOSPC, std::generic_category(), "cannot write");
        }
    }

    void sync() override {
        if (disk_.syncs_to_fail > 0) {
            content_->dropped.emplace_back(content_->synced, content_->bytes.size());
        }
        content_->synced = disk_.ignores_syncs ? content_->synced : content_->bytes.size();
        disk_.require_sync();
    }

    void drop_cache() override { content_->lose_dropped(); }

private:
    Disk& disk_;
    std::shared_ptr<Content> content_;
};

void Disk::Content::lose_dropped() {
    for (const auto& [begin, end] : std::exchange(dropped, {})) {
        std::fill_n(bytes.data() + begin, end - begin, std::byte{});
    }
}

Disk::Disk(std::uint64_t seed) : random_(seed), catalogue_(nullptr, ::sqlite3_close) {
    open_catalogue();
}

void Disk::open_catalogue() {
    sqlite3* database = nullptr;
    ::sqlite3_open(":memory:", &database);
    catalogue_.reset(database);
    if (const auto size = std::ssize(synced_catalogue_); size > 0) {
        auto* const copy = static_cast<unsigned char*>(::sqlite3_malloc64(size));
        std::ranges::copy(synced_catalogue_, copy);
        ::sqlite3_deserialize(database, "main", copy, size, size,
                              SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    }
    const auto refuses = [](void* disk) { return static_cast<Disk*>(disk)->is_full ? 1 : 0; };
    ::sqlite3_commit_hook(database, refuses, this);
}

void Disk::require_sync() {
    if (syncs_to_fail > 0) {
        --syncs_to_fail;
        throw std::system_error(EIO, std::generic_category(), "cannot sync");
    }
}

void Disk::sync_catalogue() {
    require_sync();
    sqlite3_int64 size = 0;
    unsigned char* const image = ::sqlite3_serialize(catalogue(), "main", &size, 0);
    synced_catalogue_.assign(image, image + size);
    ::sqlite3_free(image);
    for (const auto& [name, content] : names_) {
        content->catalogued = content->synced;
    }
}

void Disk::sync_names() {
    require_sync();
    synced_names_ = names_;
}

void Disk::cut_power() {
    if (random_() % 4 > 0) {
        names_ = synced_names_;
    }
    for (const auto& [name, content] : names_) {
        std::vector<std::byte>& bytes = content->bytes;
        content->lose_dropped();
        const std::size_t kept = random_() % (bytes.size() - content->synced + 1);
        bytes.resize(content->synced + kept);
        if (kept > 0 && random_() % 2 == 0) { // A later page was written, and an earlier one not.
            const std::size_t hole = content->synced + random_() % kept;
            std::fill_n(bytes.data() + hole, std::min<std::size_t>(512, bytes.size() - hole),
                        std::byte{});
        }
        content->synced = bytes.size();
    }
    synced_names_ = names_;
    if (random_() % 4 > 0) {
        open_catalogue();
    }
}

bool Disk::flip_a_bit() {
    if (used_bytes() == 0) {
        return false;
    }
    std::size_t place = random_() % used_bytes();
    for (const auto& [name, content] : names_) {
        if (place < content->catalogued) {
            content->bytes[place] ^= std::byte{1} << (random_() % 8);
            return true;
        }
        place -= std::min(place, content->bytes.size());
    }
    return false;
}

std::size_t Disk::used_bytes() const {
    std::size_t total = 0;
    for (const auto& [name, content] : names_) {
        total += content->bytes.size();
    }
    return total;
}

std::map<std::string, std::uint64_t> Disk::list() {
    std::map<std::string, std::uint64_t> sizes;
    for (const auto& [name, content] : names_) {
        sizes[name] = content->bytes.size();
    }
    return sizes;
}

std::unique_ptr<storage::File> Disk::open(const std::string& name) {
    return std::make_unique<File>(*this, names_.at(name));
}

std::unique_ptr<storage::File> Disk::create(const std::string& name) {
    names_[name] = std::make_shared<Content>();
    return open(name);
}

void Disk::rename(const std::string& from, const std::string& to) {
    names_[to] = names_.extract(from).mapped();
}

} // namespace trunkline::sim
