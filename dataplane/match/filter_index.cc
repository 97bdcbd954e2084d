#include "dataplane/match/filter_index.hh"

#include "dataplane/match/interpreter.hh"
#include "dataplane/match/term_index.hh"

#include <algorithm>
#include <memory_resource>
#include <utility>

namespace trunkline::dataplane::selector {
namespace {

constexpr std::uint32_t no_body = std::numeric_limits<std::uint32_t>::max();

struct Slot {
    ProgramView program;
    std::uint32_t id;
    std::uint32_t first_of_id; // The first slot with the same id.
    std::uint32_t body;        // The place in WorkerScratch::bodies.
};

/// The last searches that tried a slot and matched its id. Nothing need be cleared between frames.
struct Stamps {
    std::uint64_t tried = 0;
    std::uint64_t matched = 0;
};

struct alignas(spacing_bytes) WorkerScratch {
    TermIndex::Scratch terms;
    std::vector<BodyScanner> bodies;
    std::uint64_t search = 0;
    OwnLinesVector<Stamps> stamps;
    OwnLinesVector<std::uint32_t> matches;
};

/// Filters lie wherever the heap put them. Side by side, thousands of them miss the cache less.
ProgramView copy_into(std::pmr::memory_resource& arena, const Program& program) {
    std::pmr::polymorphic_allocator<> allocator(&arena);
    const std::span nodes(allocator.allocate_object<Node>(program.nodes.size()),
                          program.nodes.size());
    std::ranges::uninitialized_copy(program.nodes, nodes);
    for (Node& node : nodes) {
        if (node.value.is_text()) {
            const std::string_view text = node.value.text();
            char* copy = allocator.allocate_object<char>(text.size());
            node.value = Value(std::string_view(copy, text.copy(copy, text.size())));
        }
    }
    return {nodes, program.lists.data()};
}

std::vector<Slot> slots_for(std::span<const FilterEntry> sorted, std::pmr::memory_resource& arena) {
    std::vector<Slot> slots;
    std::uint32_t bodies = 0;
    for (const auto& [id, filter] : sorted) {
        const bool repeats_id = !slots.empty() && slots.back().id == id;
        slots.push_back(
            {copy_into(arena, filter->program()), id,
             repeats_id ? slots.back().first_of_id : static_cast<std::uint32_t>(slots.size()),
             filter->body() != nullptr ? bodies++ : no_body});
    }
    return slots;
}

std::vector<std::vector<Term>> choose_terms(std::span<const FilterEntry> entries) {
    std::vector<const Program*> programs(entries.size());
    std::ranges::transform(entries, programs.begin(),
                           [](const FilterEntry& entry) { return &entry.filter->program(); });
    const TermChooser chooser(programs);
    std::vector<std::vector<Term>> terms(entries.size());
    std::ranges::transform(programs, terms.begin(),
                           [&](const Program* program) { return chooser.choose(*program); });
    return terms;
}

WorkerScratch make_scratch(std::span<const FilterEntry> entries, const TermIndex& terms) {
    WorkerScratch scratch{terms.make_scratch()};
    for (const FilterEntry& entry : entries) {
        if (const BodyPattern* pattern = entry.filter->body()) {
            scratch.bodies.emplace_back(*pattern, scratch.terms.scan);
        }
    }
    scratch.stamps.resize(entries.size());
    scratch.matches.reserve(entries.size());
    return scratch;
}

} // namespace

struct FilterIndex::Parts {
    std::vector<FilterEntry> entries; // They own what the rest points into.
    TermIndex terms;
    std::pmr::monotonic_buffer_resource arena;
    std::vector<Slot> slots;
    std::vector<std::uint32_t> unindexed;
    std::vector<WorkerScratch> workers;
};

FilterIndex::FilterIndex(std::vector<FilterEntry> entries, std::size_t workers, Method method) {
    std::ranges::sort(entries, {}, &FilterEntry::id);
    const auto terms = method == Method::index ? choose_terms(entries)
                                               : std::vector<std::vector<Term>>(entries.size());
    parts_ = std::make_unique<Parts>(std::move(entries), TermIndex(terms));
    parts_->slots = slots_for(parts_->entries, parts_->arena);
    for (std::uint32_t place = 0; place < terms.size(); ++place) {
        if (terms[place].empty()) {
            parts_->unindexed.push_back(place);
        }
    }
    for (std::size_t worker = 0; worker < workers; ++worker) {
        parts_->workers.push_back(make_scratch(parts_->entries, parts_->terms));
    }
}

FilterIndex::~FilterIndex() = default;

FilterIndex::Ids FilterIndex::find(std::size_t worker, const Subject& subject, Wanted wanted,
                                   Ids hidden) const noexcept {
    WorkerScratch& scratch = parts_->workers[worker];
    const std::uint64_t search = ++scratch.search;
    scratch.matches.clear();

    const auto is_done_after = [&](std::uint32_t place) {
        const Slot& slot = parts_->slots[place];
        std::uint64_t& matched = scratch.stamps[slot.first_of_id].matched;
        if (std::exchange(scratch.stamps[place].tried, search) == search || matched == search ||
            std::ranges::binary_search(hidden, slot.id) || !selects(slot.program, subject.frame) ||
            (slot.body != no_body &&
             !scratch.bodies[slot.body].matches(subject, scratch.terms.scan))) {
            return false;
        }
        matched = search;
        scratch.matches.push_back(slot.id);
        return wanted == Wanted::one;
    };
    for (const TermIndex::Bucket bucket : parts_->terms.search(subject.frame, scratch.terms)) {
        if (std::ranges::any_of(parts_->terms.selectors_in(bucket), is_done_after)) {
            return scratch.matches;
        }
    }
    for (const std::uint32_t place : parts_->unindexed) {
        if (is_done_after(place)) {
            break;
        }
    }
    return scratch.matches;
}

} // namespace trunkline::dataplane::selector
