#include "dataplane/match/filter_index.hh"

#include "dataplane/match/interpreter.hh"
#include "dataplane/match/term_index.hh"

#include <algorithm>
#include <memory_resource>
#include <utility>

namespace trunkline::dataplane::selector {
namespace {

constexpr std::uint32_t no_body = std::numeric_limits<std::uint32_t>::max();

constexpr Work work_per_node = 6;
/// Queueing it for a subscription.
constexpr Work work_per_match = 100;
/// A hard pattern scans about a byte in this time.
constexpr Work work_per_body_byte = 2;

struct Slot {
    ProgramView program;
    FilterIndex::Match match;
    std::uint32_t first_of_id; // The first slot with the same id.
    std::uint32_t body;        // The place in WorkerScratch::bodies.
    std::uint32_t passes;      // Over the properties at worst, counted at eight bytes a step.

    Work selector_work(const wire::Frame& frame) const {
        return work_per_node * std::ssize(program.nodes) +
               passes * std::ssize(frame.properties()) / 8;
    }
};

std::uint32_t passes_of(const Program& program) {
    std::size_t passes = 0;
    for (const Node& node : program.nodes) {
        passes += node.is_identifier() ? 1 : node.op == Op::like ? 8 + node.value.text().size() : 0;
    }
    return static_cast<std::uint32_t>(passes);
}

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
    OwnLinesVector<FilterIndex::Match> matches;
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
        const bool repeats_id = !slots.empty() && slots.back().match.id == id;
        slots.push_back(
            {copy_into(arena, filter->program()),
             {id, filter->digest()},
             repeats_id ? slots.back().first_of_id : static_cast<std::uint32_t>(slots.size()),
             filter->body() != nullptr ? bodies++ : no_body,
             passes_of(filter->program())});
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

std::optional<FilterIndex::Matches> FilterIndex::find(std::size_t worker, const Subject& subject,
                                                      Wanted wanted, Ids hidden, Budget& budget,
                                                      Work work_max) const noexcept {
    WorkerScratch& scratch = parts_->workers[worker];
    const std::uint64_t search = ++scratch.search;
    scratch.matches.clear();
    Work work = 4 * work_per_node + std::ssize(subject.frame.properties());
    bool is_given_up = false;
    const auto affords = [&](Work more) {
        is_given_up = work + more > work_max;
        work += is_given_up ? 0 : more;
        return !is_given_up;
    };
    const auto is_done_after = [&](std::uint32_t place) {
        const Slot& slot = parts_->slots[place];
        std::uint64_t& matched = scratch.stamps[slot.first_of_id].matched;
        ++work;
        if (std::exchange(scratch.stamps[place].tried, search) == search || matched == search ||
            std::ranges::binary_search(hidden, slot.match.id) ||
            !affords(slot.selector_work(subject.frame)) || !selects(slot.program, subject.frame) ||
            (slot.body != no_body &&
             !(affords(work_per_match +
                       work_per_body_byte * static_cast<Work>(subject.frame.body_bytes())) &&
               scratch.bodies[slot.body].matches(subject, scratch.terms.scan)))) {
            return is_given_up;
        }
        matched = search;
        work += work_per_match;
        scratch.matches.push_back(slot.match);
        return wanted == Wanted::one;
    };
    const bool is_cut_short =
        parts_->terms.any_candidate(subject.frame, scratch.terms, is_done_after) ||
        std::ranges::any_of(parts_->unindexed, is_done_after);
    budget.spend(work);
    return is_cut_short && is_given_up ? std::nullopt : std::optional<Matches>(scratch.matches);
}

const FilterEntry* FilterIndex::first_from(std::uint64_t id) const {
    const auto found = std::ranges::lower_bound(parts_->entries, id, {}, &FilterEntry::id);
    return found != parts_->entries.end() ? &*found : nullptr;
}

std::optional<bool> FilterIndex::try_on(const FilterEntry& entry, std::size_t worker,
                                        const Subject& subject, Progress& progress,
                                        Budget& budget) const noexcept {
    const Slot& slot = parts_->slots[&entry - parts_->entries.data()];
    budget.spend(work_per_match);
    if (progress.body_offset == 0) {
        budget.spend(slot.selector_work(subject.frame));
        if (!selects(slot.program, subject.frame)) {
            return false;
        }
    }
    if (slot.body == no_body) {
        return true;
    }
    const std::size_t bytes = std::min<std::size_t>(
        subject.frame.body_bytes() - progress.body_offset, work_per_turn / work_per_body_byte);
    budget.spend(work_per_body_byte * static_cast<Work>(bytes));
    WorkerScratch& scratch = parts_->workers[worker];
    return scratch.bodies[slot.body].scan_on(
        subject, bytes, {progress.body_offset, progress.body_stream}, scratch.terms.scan);
}

} // namespace trunkline::dataplane::selector
