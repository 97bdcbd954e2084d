#include "store/log.hh"

#include "base/text/decimal.hh"

namespace trunkline::storage {
namespace {

constexpr std::string_view segment_suffix = ".log";
constexpr std::size_t name_digits = 12;
const char* const compacting_name = "compacting";

constexpr unsigned read_failures_max = 5;

/// Gives zeros for the blocks that cannot be read, and for a file that is null.
class PatchedFile final : public File {
public:
    explicit PatchedFile(std::unique_ptr<File> file) : file_(std::move(file)) {}

    std::size_t read(std::uint64_t offset, MutableBytes into) override {
        constexpr std::size_t block_bytes = 4 * kib;
        for (std::size_t done = 0; done < into.size();) {
            const MutableBytes block = into.subspan(
                done, std::min(block_bytes - (offset + done) % block_bytes, into.size() - done));
            std::ranges::fill(block.subspan(try_to_read(offset + done, block)), std::byte{});
            done += block.size();
        }
        return into.size();
    }
    void append(Bytes /*bytes*/) override {}
    void sync() override {}

private:
    std::size_t try_to_read(std::uint64_t offset, MutableBytes into) try {
        return file_ ? file_->read(offset, into) : 0;
    } catch (const std::system_error&) {
        return 0;
    }

    std::unique_ptr<File> file_;
};

} // namespace

std::string Log::name_of(std::uint64_t number) {
    const std::string digits = std::to_string(number);
    return std::string(name_digits - digits.size(), '0').append(digits).append(segment_suffix);
}

Log::Log(Disk& disk, std::uint32_t salt) : disk_(disk), salt_(salt) {
    for (const auto& [name, bytes] : disk.list()) {
        const auto number = parse_decimal<std::uint64_t>(name.substr(0, name_digits));
        if (number && name == name_of(*number)) {
            resize(segments_[*number], bytes);
        } else if (name == compacting_name) {
            disk.remove(name);
        }
    }
}

void Log::resize(Segment& segment, std::uint64_t bytes) {
    bytes_ += bytes - std::exchange(segment.bytes, bytes);
}

std::uint64_t Log::bytes_of(std::uint64_t number) const {
    const auto found = segments_.find(number);
    return found != segments_.end() ? found->second.bytes : 0;
}

std::uint64_t Log::write(std::uint64_t number, Bytes records) {
    if (written_.first != number) {
        written_ = {number, disk_.create(name_of(number))};
        resize(segments_[number], segment_header.size());
        written_.second->append(trunkline::bytes_of(segment_header));
        disk_.sync_names();
    }
    written_.second->append(records);
    ++syncs_;
    written_.second->sync();
    Segment& segment = segments_.at(number);
    resize(segment, segment.bytes + records.size());
    return segment.bytes - records.size();
}

// After a sync that failed, the kernel still has pages that the disk has not.
void Log::sync(std::uint64_t number) {
    const std::unique_ptr<File> file = disk_.open(name_of(number));
    file->sync();
    file->drop_cache();
}

void Log::note_read_failure(const std::error_code& error) {
    const auto segment = segments_.find(last_read_);
    if (segment != segments_.end() &&
        (error == std::errc::io_error || error == std::errc::no_such_file_or_directory)) {
        ++segment->second.read_failures;
        read_ = {};
    }
}

std::optional<RecordReader> Log::read(std::uint64_t number, std::uint64_t offset) {
    if (!segments_.contains(number)) {
        return std::nullopt;
    }
    last_read_ = number;
    if (const std::string name = name_of(number);
        read_.first != number && segments_.at(number).read_failures < read_failures_max) {
        read_ = {number, disk_.open(name)};
    } else if (read_.first != number) {
        read_ = {number, std::make_unique<PatchedFile>(
                             disk_.list().contains(name) ? disk_.open(name) : nullptr)};
    }
    return RecordReader(*read_.second, salt_, std::max(offset, segment_header.size()),
                        bytes_of(number));
}

void Log::compact(std::uint64_t number, const std::function<bool(const Record&)>& is_live) {
    const Bytes header = trunkline::bytes_of(segment_header);
    std::vector<std::byte> kept(header.begin(), header.end());
    RecordReader reader = *read(number);
    while (const std::optional<Record> record = reader.next()) {
        if (const auto body = is_live(*record) ? reader.body_of(*record) : std::nullopt) {
            append_record(kept, salt_, record->header.written_ms, record->claims, {&*body, 1});
        }
    }
    Segment& segment = segments_.at(number);
    segment.is_damaged |= reader.damaged_at().has_value();
    if (segment.is_damaged) {
        return;
    }
    const std::unique_ptr<File> file = disk_.create(compacting_name);
    file->append(kept);
    file->sync();
    disk_.rename(compacting_name, name_of(number));
    read_ = {};
    resize(segment, kept.size());
    disk_.sync_names();
}

void Log::remove(std::uint64_t number) {
    Segment& segment = segments_.at(number);
    for (auto* open : {&read_, &written_}) {
        if (open->first == number) {
            *open = {};
        }
    }
    if (segment.is_damaged && disk_.list().contains(name_of(number))) {
        disk_.rename(name_of(number), name_of(number) + ".damaged");
    } else {
        disk_.remove(name_of(number));
    }
    resize(segment, 0);
    segments_.erase(number);
}

} // namespace trunkline::storage
