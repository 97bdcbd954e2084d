#pragma once

#include "store/disk.hh"
#include "store/holder.hh"

#include <functional>

struct sqlite3_stmt;

namespace trunkline::storage {

/// Throws std::runtime_error, unless `result` is a success.
void require_sqlite(sqlite3* database, int result);

/// All that the store knows apart from its frames, in SQLite. Changes are made within commit().
/// Every method may throw std::runtime_error.
class Catalogue {
public:
    static constexpr int format_version = 1;

    struct Basics {
        std::uint64_t salt = 0;
        std::uint64_t last_serial = 0;
        /// The portions of this segment and of later ones are found by reading them.
        std::uint64_t open_segment = 1;
        /// That much of it was synced. What is wrong there is damage, and not a torn write.
        std::uint64_t synced_bytes = 0;
    };

    /// `salt` is for a new store.
    Catalogue(Disk& disk, std::uint32_t salt);

    Basics load_basics();
    std::vector<Holder> load_holders();
    std::map<std::string, std::string> load_gateways();

    /// All or nothing. See Disk::catalogue() for what it outlasts.
    void commit(const std::function<void()>& changes);

    void save(const Basics& basics);
    /// Without its portions and marks.
    void save(const Holder& holder);
    void save(const Holder& holder, const Holder::Portion& portion);
    void save_mark(const Holder& holder, std::uint64_t stream);
    void save_gateway(const std::string& name, const std::string& memory);
    void remove_holder(std::uint64_t serial);
    void remove_segment(std::uint64_t segment);
    void remove_gateway(const std::string& name);
    void remove_marks_before(std::uint64_t time_ms);

private:
    class Row;
    using Value = std::variant<std::uint64_t, std::string_view>;

    void run(const char* sql, std::initializer_list<Value> values = {},
             const std::function<void(Row&)>& on_row = {});

    sqlite3* database_;
    std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

} // namespace trunkline::storage
