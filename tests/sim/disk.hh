#pragma once

#include "store/disk.hh"

#include <random>
#include <vector>

namespace trunkline::sim {

/// A disk that keeps only what it was made to. It outlasts its gateways.
class Disk final : public storage::Disk {
public:
    explicit Disk(std::uint64_t seed);

    /// What was not synced is kept, lost, or torn. Nothing may be using the disk.
    void cut_power();
    /// Of what the catalogue knows to be in a segment: damage to anything newer looks like a torn
    /// write. False if there is nothing.
    bool flip_a_bit();
    std::size_t used_bytes() const;

    bool is_full = false;
    unsigned syncs_to_fail = 0;
    std::uint64_t unreadable_at = UINT64_MAX; // In every file.
    bool ignores_syncs = false;               // To show that the checks notice.

    std::map<std::string, std::uint64_t> list() override;
    std::unique_ptr<storage::File> open(const std::string& name) override;
    std::unique_ptr<storage::File> create(const std::string& name) override;
    void rename(const std::string& from, const std::string& to) override;
    void remove(const std::string& name) override { names_.erase(name); }
    void sync_names() override;
    sqlite3* catalogue() override { return catalogue_.get(); }
    void sync_catalogue() override;

private:
    class File;
    struct Content {
        std::vector<std::byte> bytes;
        std::size_t synced = 0;
        std::size_t catalogued = 0;
        /// A failed sync leaves these readable until the power goes, whatever is synced later.
        std::vector<std::pair<std::size_t, std::size_t>> dropped;

        void lose_dropped();
    };
    using Names = std::map<std::string, std::shared_ptr<Content>>;

    void open_catalogue();
    void require_sync();

    std::mt19937_64 random_;
    Names names_;
    Names synced_names_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> catalogue_;
    std::vector<unsigned char> synced_catalogue_;
};

} // namespace trunkline::sim
