#pragma once

#include "store/record.hh"

#include <functional>
#include <system_error>

namespace trunkline::storage {

/// The segment files. It knows nothing of holders.
class Log {
public:
    struct Segment {
        std::uint64_t bytes = 0;
        bool is_damaged = false;
        unsigned read_failures = 0;
        /// Of its live bytes: at the last look, and after it was last compacted.
        std::uint64_t seen_bytes = 0;
        std::uint64_t compacted_bytes = UINT64_MAX;
    };

    Log(Disk& disk, std::uint32_t salt);

    std::map<std::uint64_t, Segment>& segments() { return segments_; }
    std::uint64_t bytes() const { return bytes_; }
    std::uint64_t bytes_of(std::uint64_t number) const;
    std::uint64_t syncs() const { return syncs_; }

    /// Appends and syncs, and returns where the records begin. A segment that has failed here, or
    /// that is from an earlier run, takes no more.
    std::uint64_t write(std::uint64_t number, Bytes records);
    /// For what an earlier run wrote and may not have synced.
    void sync(std::uint64_t number);

    /// Nothing if there is no such file. It lasts until the next call to the log.
    std::optional<RecordReader> read(std::uint64_t number, std::uint64_t offset = 0);

    /// After a few of these, what cannot be read of the last segment that was is damage.
    void note_read_failure(const std::error_code& error);

    /// Leaves only the records that `is_live` names. A damaged segment stays as it is.
    void compact(std::uint64_t number, const std::function<bool(const Record&)>& is_live);
    /// A damaged one is set aside instead, under a name that ends in `.damaged`.
    void remove(std::uint64_t number);

private:
    static std::string name_of(std::uint64_t number);
    void resize(Segment& segment, std::uint64_t bytes);

    Disk& disk_;
    std::uint32_t salt_;
    std::map<std::uint64_t, Segment> segments_;
    std::uint64_t bytes_ = 0;
    std::uint64_t syncs_ = 0;
    std::pair<std::uint64_t, std::unique_ptr<File>> written_;
    std::pair<std::uint64_t, std::unique_ptr<File>> read_;
    std::uint64_t last_read_ = 0;
};

} // namespace trunkline::storage
