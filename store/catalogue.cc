#include "store/catalogue.hh"

#include <sqlite3.h>
#include <stdexcept>

namespace trunkline::storage {
namespace {

// Lists of numbers are blobs, of eight bytes for each.
constexpr const char* schema = R"(
CREATE TABLE basics (salt, last_serial, open_segment, synced_bytes);
CREATE TABLE holders (serial INTEGER PRIMARY KEY, kind, tenant, shard, name, terms, first, until,
                      dropped_until, handed_until, has_reader, settled, topics);
CREATE TABLE portions (holder, segment, first, until, bytes, oldest_ms, newest_ms,
                       PRIMARY KEY (segment, holder)) WITHOUT ROWID;
CREATE TABLE marks (holder, stream, position, written_ms, PRIMARY KEY (holder, stream))
    WITHOUT ROWID;
CREATE TABLE gateways (name PRIMARY KEY, memory);
PRAGMA user_version = 1;
)";

} // namespace

void require_sqlite(sqlite3* database, int result) {
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE) {
        throw std::runtime_error(std::string("catalogue.db: ") + ::sqlite3_errmsg(database));
    }
}

/// Gives its columns from left to right.
class Catalogue::Row {
public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    std::uint64_t number() { return ::sqlite3_column_int64(statement_, column_++); }
    std::string_view blob() {
        const void* const start = ::sqlite3_column_blob(statement_, column_);
        return {static_cast<const char*>(start),
                static_cast<std::size_t>(::sqlite3_column_bytes(statement_, column_++))};
    }

private:
    sqlite3_stmt* statement_;
    int column_ = 0;
};

void Catalogue::run(const char* sql, std::initializer_list<Value> values,
                    const std::function<void(Row&)>& on_row) {
    auto& statement = statements_.try_emplace(sql, nullptr, ::sqlite3_finalize).first->second;
    if (!statement) {
        sqlite3_stmt* prepared = nullptr;
        require_sqlite(database_, ::sqlite3_prepare_v2(database_, sql, -1, &prepared, nullptr));
        statement.reset(prepared);
    }
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> in_use(statement.get(),
                                                                       ::sqlite3_reset);
    for (int place = 1; const Value& value : values) {
        if (const auto* blob = std::get_if<std::string_view>(&value)) {
            ::sqlite3_bind_blob64(in_use.get(), place++, blob->data(), blob->size(), SQLITE_STATIC);
        } else {
            ::sqlite3_bind_int64(in_use.get(), place++,
                                 static_cast<sqlite3_int64>(std::get<std::uint64_t>(value)));
        }
    }
    int result = SQLITE_ROW;
    while ((result = ::sqlite3_step(in_use.get())) == SQLITE_ROW) {
        Row row(in_use.get());
        on_row(row);
    }
    require_sqlite(database_, result);
}

Catalogue::Catalogue(Disk& disk, std::uint32_t salt) : database_(disk.catalogue()) {
    std::uint64_t version = 0;
    run("PRAGMA user_version", {}, [&](Row& row) { version = row.number(); });
    if (version > format_version) {
        throw std::runtime_error("a newer release wrote it, in format " + std::to_string(version));
    }
    if (version == 0) {
        commit([&] {
            require_sqlite(database_, ::sqlite3_exec(database_, schema, nullptr, nullptr, nullptr));
            run("INSERT INTO basics VALUES (?, 0, 1, 0)", {std::uint64_t{salt}});
        });
        disk.sync_catalogue();
        disk.sync_names();
    }
}

void Catalogue::commit(const std::function<void()>& changes) {
    run("BEGIN");
    try {
        changes();
        run("COMMIT");
    } catch (...) {
        ::sqlite3_exec(database_, "ROLLBACK", nullptr, nullptr, nullptr);
        throw;
    }
}

Catalogue::Basics Catalogue::load_basics() {
    Basics basics;
    run("SELECT * FROM basics", {},
        [&](Row& row) { basics = {row.number(), row.number(), row.number(), row.number()}; });
    return basics;
}

std::vector<Holder> Catalogue::load_holders() {
    std::map<std::uint64_t, Holder> by_serial;
    run("SELECT * FROM holders", {}, [&](Row& row) {
        Holder holder{.serial = row.number(),
                      .kind = static_cast<HolderKind>(row.number()),
                      .tenant = row.number(),
                      .shard = static_cast<std::uint16_t>(row.number()),
                      .name = std::string(row.blob()),
                      .terms = std::string(row.blob()),
                      .first = row.number(),
                      .end = row.number(),
                      .dropped_until = row.number(),
                      .handed_until = row.number(),
                      .reader = row.number()};
        for (ByteReader numbers(bytes_of(row.blob())); !numbers.rest().empty();) {
            const auto from = numbers.read<std::uint64_t>();
            holder.settled.emplace(from, numbers.read<std::uint64_t>());
        }
        for (ByteReader numbers(bytes_of(row.blob())); !numbers.rest().empty();) {
            holder.topics.insert(numbers.read<std::uint64_t>());
        }
        by_serial.emplace(holder.serial, std::move(holder));
    });
    run("SELECT * FROM portions ORDER BY segment", {}, [&](Row& row) {
        if (const auto found = by_serial.find(row.number()); found != by_serial.end()) {
            found->second.portions.push_back({row.number(), row.number(), row.number(),
                                              row.number(), row.number(), row.number()});
        }
    });
    run("SELECT * FROM marks", {}, [&](Row& row) {
        if (const auto found = by_serial.find(row.number()); found != by_serial.end()) {
            const std::uint64_t stream = row.number();
            found->second.marks[stream] = {row.number(), row.number()};
        }
    });
    std::vector<Holder> holders;
    holders.reserve(by_serial.size());
    for (auto& [serial, holder] : by_serial) {
        holders.push_back(std::move(holder));
    }
    return holders;
}

std::map<std::string, std::string> Catalogue::load_gateways() {
    std::map<std::string, std::string> gateways;
    run("SELECT * FROM gateways", {}, [&](Row& row) {
        const std::string_view name = row.blob();
        gateways.emplace(name, row.blob());
    });
    return gateways;
}

void Catalogue::save(const Basics& basics) {
    run("UPDATE basics SET last_serial = ?, open_segment = ?, synced_bytes = ?",
        {basics.last_serial, basics.open_segment, basics.synced_bytes});
}

void Catalogue::save(const Holder& holder) {
    std::string settled;
    for (const auto& [from, until] : holder.settled) {
        settled.append(text_of(object_bytes(from))).append(text_of(object_bytes(until)));
    }
    std::string topics;
    for (const std::uint64_t topic : holder.topics) {
        topics.append(text_of(object_bytes(topic)));
    }
    run("REPLACE INTO holders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {holder.serial, static_cast<std::uint64_t>(holder.kind), holder.tenant,
         std::uint64_t{holder.shard}, holder.name, holder.terms, holder.first, holder.end,
         holder.dropped_until, holder.handed_until, std::uint64_t{holder.reader != 0}, settled,
         topics});
}

void Catalogue::save(const Holder& holder, const Holder::Portion& portion) {
    run("REPLACE INTO portions VALUES (?, ?, ?, ?, ?, ?, ?)",
        {holder.serial, portion.segment, portion.first, portion.end, portion.bytes,
         portion.oldest_ms, portion.newest_ms});
}

void Catalogue::save_mark(const Holder& holder, std::uint64_t stream) {
    if (const auto mark = holder.marks.find(stream); mark != holder.marks.end()) {
        run("REPLACE INTO marks VALUES (?, ?, ?, ?)",
            {holder.serial, stream, mark->second.position, mark->second.written_ms});
    }
}

void Catalogue::save_gateway(const std::string& name, const std::string& memory) {
    run("REPLACE INTO gateways VALUES (?, ?)", {name, memory});
}

// Its portions go with their segments.
void Catalogue::remove_holder(std::uint64_t serial) {
    run("DELETE FROM holders WHERE serial = ?", {serial});
    run("DELETE FROM marks WHERE holder = ?", {serial});
}

void Catalogue::remove_segment(std::uint64_t segment) {
    run("DELETE FROM portions WHERE segment = ?", {segment});
}

void Catalogue::remove_gateway(const std::string& name) {
    run("DELETE FROM gateways WHERE name = ?", {name});
}

void Catalogue::remove_marks_before(std::uint64_t time_ms) {
    run("DELETE FROM marks WHERE written_ms < ?", {time_ms});
}

} // namespace trunkline::storage
