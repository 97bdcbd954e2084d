#include "dataplane/match/term_index.hh"

#include "dataplane/match/interpreter.hh"

#include <algorithm>
#include <map>
#include <utility>

namespace trunkline::dataplane::selector {
namespace {

template <typename T>
void add_once(std::vector<T>& items, const T& item) {
    if (std::ranges::find(items, item) == items.end()) {
        items.push_back(item);
    }
}

} // namespace

struct TermIndex::Builder {
    TermIndex& index;
    std::vector<std::vector<std::uint32_t>> buckets;
    std::map<std::pair<Key, std::string_view>, Bucket> buckets_by_fragment;

    void add(const Term& term, std::uint32_t selector) {
        Field& field = field_for(term);
        if (term.range) {
            field.ranges.add(*term.range, selector);
            return;
        }
        if (term.is_fragment) {
            const auto [entry, is_new] =
                buckets_by_fragment.try_emplace({field.name, term.value.text()}, next_bucket());
            if (is_new) {
                field.fragments.push_back({term.value.text(), entry->second});
            }
            add_to(entry->second, selector);
            return;
        }
        // A property of a wider type is compared with the literal after promotion, which can round.
        const Type type = term.value.type();
        add_once(field.literal_types, type);
        for (const Type other : {type, Type::float32, Type::float64}) {
            const Key key = equality_key(field.name, type, term.value.meeting(other));
            add_to(index.buckets_by_value_.find_or_add(key, next_bucket()), selector);
        }
    }

    Field& field_for(const Term& term) {
        const Key name = term.name_key();
        const auto next = static_cast<std::uint32_t>(index.fields_.size());
        const std::uint32_t place = index.fields_by_name_.find_or_add(name, next);
        if (place == next) {
            index.fields_.push_back({name});
        }
        const Op op = term.identifier->op;
        const auto is_same = [&](const auto& known) { return known.first->op == op; };
        if (op != Op::property && std::ranges::none_of(index.header_fields_, is_same)) {
            index.header_fields_.emplace_back(term.identifier, place);
        }
        return index.fields_[place];
    }

    Bucket next_bucket() const { return static_cast<Bucket>(buckets.size()); }

    void add_to(Bucket bucket, std::uint32_t selector) {
        if (bucket == next_bucket()) {
            buckets.emplace_back();
        }
        if (buckets[bucket].empty() || buckets[bucket].back() != selector) {
            buckets[bucket].push_back(selector);
        }
    }
};

TermIndex::TermIndex(std::span<const std::vector<Term>> selectors) : starts_{0} {
    Builder builder{*this};
    for (std::uint32_t place = 0; place < selectors.size(); ++place) {
        for (const Term& term : selectors[place]) {
            builder.add(term, place);
        }
    }
    for (const std::vector<std::uint32_t>& bucket : builder.buckets) {
        selectors_.insert(selectors_.end(), bucket.begin(), bucket.end());
        starts_.push_back(static_cast<std::uint32_t>(selectors_.size()));
    }
    for (Field& field : fields_) {
        field.ranges.sort();
        if (!field.fragments.empty()) {
            field.scanner = FragmentScanner::compile(field.fragments);
        }
    }
}

TermIndex::Scratch TermIndex::make_scratch() const {
    Scratch scratch;
    scratch.last_hit.resize(starts_.size() - 1);
    scratch.hits.reserve(starts_.size() - 1);
    scratch.last_number.resize(fields_.size());
    scratch.numbers.reserve(fields_.size());
    for (const Field& field : fields_) {
        if (field.scanner) {
            scratch.scan.fit(field.scanner->database());
        }
    }
    return scratch;
}

void TermIndex::search(const wire::Frame& frame, Scratch& scratch) const noexcept {
    if (fields_.empty()) {
        return;
    }
    ++scratch.search;
    scratch.hits.clear();
    scratch.numbers.clear();
    for (const auto& [identifier, place] : header_fields_) {
        probe(fields_[place], value_of_identifier(*identifier, frame), scratch);
    }
    wire::PropertyReader reader(frame.properties());
    while (const auto property = reader.next_encoded()) {
        const std::uint32_t place = fields_by_name_.find(hash_of(property->name));
        if (place != KeyTable::absent) {
            probe(fields_[place], Value::of(*property), scratch);
        }
    }
}

void TermIndex::probe(const Field& field, Value value, Scratch& scratch) const {
    const auto hit = [&scratch](Bucket bucket) {
        if (std::exchange(scratch.last_hit[bucket], scratch.search) != scratch.search) {
            scratch.hits.push_back(bucket);
        }
    };
    // Of two properties with one name, selectors see the first.
    if (!field.ranges.empty() && std::exchange(scratch.last_number[&field - fields_.data()],
                                               scratch.search) != scratch.search) {
        if (const std::optional<Range> number = Range::around(value)) {
            scratch.numbers.emplace_back(&field.ranges, *number);
        }
    }
    for (const Type type : field.literal_types) {
        const Bucket bucket =
            buckets_by_value_.find(equality_key(field.name, type, value.meeting(type)));
        if (bucket != KeyTable::absent) {
            hit(bucket);
        }
    }
    if (value.is_text() &&
        !(field.scanner && field.scanner->scan(value.text(), scratch.scan, hit))) {
        // Without Hyperscan's help, any fragment may be there.
        for (const FragmentScanner::Fragment& fragment : field.fragments) {
            hit(fragment.id);
        }
    }
}

} // namespace trunkline::dataplane::selector
