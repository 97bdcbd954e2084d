#include "dataplane/forward/bundle_reader.hh"

namespace trunkline::dataplane {

MutableBytes BundleReader::room() {
    if (complete_count_ == complete_.size()) {
        return {};
    }
    return reading_ == Part::skipped
               ? MutableBytes(discarded_).first(std::min(skip_bytes_, discarded_.size()))
               : unfilled_;
}

void BundleReader::fill(std::size_t size) {
    byte_count_ += size;
    if (reading_ == Part::skipped) {
        skip_bytes_ -= size;
    } else {
        unfilled_ = unfilled_.subspan(size);
    }
    if (reading_ == Part::prefix && unfilled_.empty()) {
        begin_bundle();
    }
    has_question_ |= reading_ != Part::prefix && prefix_.wants_answer();
    while (unfilled_.empty() && skip_bytes_ == 0 && !is_broken()) {
        end_part();
    }
}

wire::Bundle BundleReader::take() {
    if (complete_count_ == 0) {
        return {};
    }
    --complete_count_;
    return std::exchange(complete_[first_complete_++ % complete_.size()], {});
}

void BundleReader::stop() {
    reading_ = Part::nothing;
    unfilled_ = {};
    arriving_ = {};
    complete_ = {};
    complete_count_ = 0;
}

void BundleReader::begin_bundle() {
    assert(!arriving_.header && skip_bytes_ == 0); // The last one is over.
    if (!prefix_.is_consistent()) {
        drops_[BundleDrop::malformed].add();
        reading_ = Part::nothing;
        return;
    }
    if (prefix_.kind != wire::BundleKind::heartbeat) {
        arriving_.header = memory_.headers.allocate(prefix_.header_bytes);
        if (prefix_.payload_bytes > 0) {
            arriving_.payload.buffer = memory_.received.allocate(prefix_.payload_bytes);
        }
        if (arriving_.header && (prefix_.payload_bytes == 0 || arriving_.payload.buffer)) {
            const MutableBytes header = arriving_.header->extend(prefix_.header_bytes);
            store(header.data(), prefix_);
            unfilled_ = header.subspan(sizeof prefix_);
            reading_ = Part::header;
            return;
        }
        arriving_ = {};
        drops_[BundleDrop::no_memory].add();
    }
    skip_bytes_ = prefix_.header_bytes - sizeof prefix_ + prefix_.payload_bytes;
    reading_ = Part::skipped;
}

void BundleReader::end_part() {
    if (reading_ == Part::header && arriving_.payload.buffer) {
        unfilled_ = arriving_.payload.buffer->extend(prefix_.payload_bytes);
        arriving_.payload.bytes = unfilled_;
        reading_ = Part::payload;
        return;
    }
    if (reading_ != Part::skipped) {
        complete_[(first_complete_ + complete_count_++) % complete_.size()] =
            std::exchange(arriving_, {});
    }
    unfilled_ = prefix_bytes();
    reading_ = Part::prefix;
}

} // namespace trunkline::dataplane
