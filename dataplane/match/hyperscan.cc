#include "dataplane/match/hyperscan.hh"

#include "base/memory/own_lines.hh"
#include "base/text/printable.hh"

#include <hs.h>

#include <mutex>

namespace trunkline::dataplane::selector {
namespace {

using Database = std::unique_ptr<hs_database, HyperscanDeleter>;

/// Without `ids`, all are 0.
Database compile_database(std::span<const char* const> expressions, const unsigned* ids,
                          unsigned flags, unsigned mode) {
    // Workers write to scratch and streams. Neither exists before the first database does.
    static std::once_flag allocators_set;
    std::call_once(allocators_set, [] {
        hs_set_scratch_allocator(allocate_own_lines, std::free);
        hs_set_stream_allocator(allocate_own_lines, std::free);
    });

    const std::vector<unsigned> all_flags(expressions.size(), flags);
    hs_database_t* database = nullptr;
    hs_compile_error_t* error = nullptr;
    if (hs_compile_multi(expressions.data(), all_flags.data(), ids,
                         static_cast<unsigned>(expressions.size()), mode, nullptr, &database,
                         &error) != HS_SUCCESS) {
        const std::string message = error != nullptr ? error->message : "Hyperscan failed.";
        hs_free_compile_error(error);
        throw PatternError(message);
    }
    return Database(database);
}

std::string expression_for(std::string_view literal) {
    std::string expression;
    for (const unsigned char byte : literal) {
        expression.append(hex_escape(byte));
    }
    return expression;
}

int note_match_and_stop(unsigned /*id*/, unsigned long long /*from*/, unsigned long long /*to*/,
                        unsigned /*flags*/, void* is_found) {
    *static_cast<bool*>(is_found) = true;
    return 1;
}

} // namespace

void HyperscanDeleter::operator()(hs_database* database) const {
    hs_free_database(database);
}

void HyperscanDeleter::operator()(hs_scratch* scratch) const {
    hs_free_scratch(scratch);
}

void HyperscanDeleter::operator()(hs_stream* stream) const {
    hs_close_stream(stream, nullptr, nullptr, nullptr);
}

void ScanScratch::fit(const hs_database& database) {
    hs_scratch_t* scratch = scratch_.release();
    const hs_error_t status = hs_alloc_scratch(&database, &scratch);
    scratch_.reset(scratch);
    if (status != HS_SUCCESS) {
        throw std::bad_alloc();
    }
}

std::optional<FragmentScanner> FragmentScanner::compile(std::span<const Fragment> fragments) {
    std::vector<std::string> expressions;
    std::vector<const char*> pointers;
    std::vector<unsigned> ids;
    expressions.reserve(fragments.size()); // The pointers must stay valid.
    for (const Fragment& fragment : fragments) {
        pointers.push_back(expressions.emplace_back(expression_for(fragment.text)).c_str());
        ids.push_back(fragment.id);
    }
    try {
        FragmentScanner scanner;
        // HS_FLAG_SINGLEMATCH would have each scan clear a bit for every fragment.
        scanner.database_ = compile_database(pointers, ids.data(), 0, HS_MODE_BLOCK);
        return scanner;
    } catch (const PatternError&) {
        return std::nullopt;
    }
}

bool FragmentScanner::scan(std::string_view text, ScanScratch& scratch, Handler handler,
                           void* context) const {
    return hs_scan(database_.get(), text.data(), static_cast<unsigned>(text.size()), 0,
                   scratch.get(), handler, context) == HS_SUCCESS;
}

BodyPattern::BodyPattern(const std::string& expression) {
    if (expression.find('\0') != std::string::npos) {
        throw PatternError("a zero byte must be written as \\x00");
    }
    // Hyperscan takes verbs only at the start. In UTF-8 mode, scanning other bytes is undefined.
    if (expression.starts_with("(*")) {
        throw PatternError("a body is matched as bytes, so verbs such as (*UTF8) are not allowed");
    }
    const char* const pointer = expression.c_str();
    database_ = compile_database({&pointer, 1}, nullptr, HS_FLAG_SINGLEMATCH | HS_FLAG_ALLOWEMPTY,
                                 HS_MODE_STREAM);
}

BodyScanner::BodyScanner(const BodyPattern& pattern, ScanScratch& scratch) {
    scratch.fit(pattern.database());
    hs_stream_t* stream = nullptr;
    if (hs_open_stream(&pattern.database(), 0, &stream) != HS_SUCCESS) {
        throw std::bad_alloc();
    }
    stream_.reset(stream);
}

bool BodyScanner::matches(const Subject& subject, ScanScratch& scratch) noexcept {
    std::size_t offset = 0;
    std::pmr::vector<char> unused;
    return *scan_on(subject, SIZE_MAX, {offset, unused}, scratch);
}

std::optional<bool> BodyScanner::scan_on(const Subject& subject, std::size_t bytes_max, Pause pause,
                                         ScanScratch& scratch) noexcept {
    hs_stream_t* const stream = stream_.get();
    if (pause.offset > 0) {
        hs_reset_and_expand_stream(stream, pause.stream.data(), pause.stream.size(), nullptr,
                                   nullptr, nullptr);
    }
    bool is_found = false;
    std::size_t scanned_before = pause.offset;
    subject.for_each_body_part([&](Bytes part) {
        const std::size_t skipped = std::min(scanned_before, part.size());
        const std::string_view text = text_of(part).substr(skipped, bytes_max);
        scanned_before -= skipped;
        bytes_max -= text.size();
        pause.offset += text.size();
        if (!text.empty()) {
            hs_scan_stream(stream, text.data(), static_cast<unsigned>(text.size()), 0,
                           scratch.get(), note_match_and_stop, &is_found);
        }
        return !is_found && bytes_max > 0;
    });
    if (!is_found && pause.offset < subject.frame.body_bytes()) {
        std::size_t size = 0;
        hs_compress_stream(stream, nullptr, 0, &size);
        pause.stream.resize(size);
        hs_compress_stream(stream, pause.stream.data(), size, &size);
        hs_reset_stream(stream, 0, nullptr, nullptr, nullptr);
        return std::nullopt;
    }
    // This also reports a match that is anchored to the end.
    hs_reset_stream(stream, 0, scratch.get(), note_match_and_stop, &is_found);
    pause.offset = 0;
    return is_found;
}

} // namespace trunkline::dataplane::selector
