#pragma once

// Owners for Hyperscan's objects. Every scan is of bytes, never of UTF-8, so any input is safe.

#include "dataplane/match/subject.hh"

#include <memory>
#include <memory_resource>
#include <stdexcept>
#include <string>

struct hs_database;
struct hs_scratch;
struct hs_stream;

namespace trunkline::dataplane::selector {

struct HyperscanDeleter {
    void operator()(hs_database* database) const;
    void operator()(hs_scratch* scratch) const;
    void operator()(hs_stream* stream) const;
};

struct PatternError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// The working memory of one thread's scans.
class ScanScratch {
public:
    /// Grows to serve `database` as well. Throws std::bad_alloc.
    void fit(const hs_database& database);
    hs_scratch* get() const { return scratch_.get(); }

private:
    std::unique_ptr<hs_scratch, HyperscanDeleter> scratch_;
};

/// Finds many fixed strings in one pass over a text.
class FragmentScanner {
public:
    struct Fragment {
        std::string_view text;
        std::uint32_t id;
    };

    /// Nothing, if Hyperscan fails.
    static std::optional<FragmentScanner> compile(std::span<const Fragment> fragments);

    const hs_database& database() const { return *database_; }

    /// Calls `found(id)` for every occurrence. False if the scan failed.
    template <typename Found>
    bool scan(std::string_view text, ScanScratch& scratch, Found found) const {
        const Handler handler = [](unsigned id, Offset, Offset, unsigned, void* context) {
            (*static_cast<Found*>(context))(id);
            return 0;
        };
        return scan(text, scratch, handler, &found);
    }

private:
    using Offset = unsigned long long;
    using Handler = int (*)(unsigned id, Offset from, Offset to, unsigned flags, void* context);

    FragmentScanner() = default;

    bool scan(std::string_view text, ScanScratch& scratch, Handler handler, void* context) const;

    std::unique_ptr<hs_database, HyperscanDeleter> database_;
};

/// A regular expression for bodies.
class BodyPattern {
public:
    /// Throws PatternError.
    explicit BodyPattern(const std::string& expression);

    const hs_database& database() const { return *database_; }

private:
    std::unique_ptr<hs_database, HyperscanDeleter> database_;
};

/// One thread's state for a BodyPattern, which must outlive it. The body is scanned as a stream,
/// so a chain can have any number of buffers and a match can span them.
class BodyScanner {
public:
    /// Also fits `scratch` to the pattern. Throws std::bad_alloc.
    BodyScanner(const BodyPattern& pattern, ScanScratch& scratch);

    bool matches(const Subject& subject, ScanScratch& scratch) noexcept;

    /// How far the scan of a long body has got. Any scanner of the same pattern can go on from it.
    struct Pause {
        std::size_t& offset;
        std::pmr::vector<char>& stream;
    };
    /// Scans `bytes_max` more at most. Nothing, if that leaves the answer open.
    std::optional<bool> scan_on(const Subject& subject, std::size_t bytes_max, Pause pause,
                                ScanScratch& scratch) noexcept;

private:
    std::unique_ptr<hs_stream, HyperscanDeleter> stream_;
};

} // namespace trunkline::dataplane::selector
