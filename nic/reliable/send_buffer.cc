#include "nic/reliable/send_buffer.hh"

namespace trunkline::nic::reliable {
namespace {

/// Less would share each of its packets with other bytes, and be copied for that.
constexpr std::size_t loan_bytes_min = 2 * kib;

} // namespace

SendBuffer::SendBuffer(std::size_t capacity_bytes)
    : capacity_bytes_(capacity_bytes), store_(capacity_bytes),
      loans_(capacity_bytes / loan_bytes_min), lost_(capacity_bytes / kib) {}

void SendBuffer::lend(Bytes bytes, const BufferRef& owner) {
    const std::uint64_t end = written_ + bytes.size();
    if (Loan* const last = loans_.empty() ? nullptr : &loans_.back();
        last != nullptr && last->owner == owner && last->offsets.end == written_ &&
        last->data + last->offsets.size() == bytes.data()) {
        last->offsets.end = end;
    } else if (bytes.size() >= loan_bytes_min && !loans_.is_full()) {
        loans_.push({{written_, end}, bytes.data(), BufferRef(owner).detach()});
    } else {
        store_.write(written_, bytes);
    }
    written_ = end;
}

void SendBuffer::copy_loans() {
    for (std::uint64_t i = loans_.front_position(); i < loans_.end_position(); ++i) {
        const Loan& loan = loans_[i];
        const std::uint64_t begin = std::max(loan.offsets.begin, received_);
        store_.write(begin, Bytes(loan.data, loan.offsets.size()).last(loan.offsets.end - begin));
    }
    return_loans();
}

void SendBuffer::return_loans_below(std::uint64_t offset) {
    for (; !loans_.empty() && loans_.front().offsets.end <= offset; loans_.pop()) {
        intrusive_ptr_release(loans_.front().owner);
    }
}

/// As much of the start of `offsets` as lies together.
Bytes SendBuffer::piece_at(Range offsets) const {
    std::uint64_t first = loans_.front_position(); // That ends after the start.
    for (std::uint64_t end = loans_.end_position(); first < end;) {
        const std::uint64_t middle = first + (end - first) / 2;
        if (loans_[middle].offsets.end <= offsets.begin) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    if (first != loans_.end_position()) {
        const Loan& loan = loans_[first];
        if (loan.offsets.begin <= offsets.begin) {
            return {loan.data + (offsets.begin - loan.offsets.begin),
                    std::min(loan.offsets.end, offsets.end) - offsets.begin};
        }
        offsets.end = std::min(offsets.end, loan.offsets.begin);
    }
    const Bytes held = store_.at(offsets.begin);
    return held.first(std::min(held.size(), offsets.size()));
}

Bytes SendBuffer::bytes_at(Range offsets, MutableBytes spare) const {
    const Bytes first = piece_at(offsets);
    if (first.size() == offsets.size()) [[likely]] {
        return first;
    }
    std::byte* end = store(spare.data(), first);
    for (offsets.begin += first.size(); !offsets.empty();) {
        const Bytes piece = piece_at(offsets);
        end = store(end, piece);
        offsets.begin += piece.size();
    }
    return {spare.data(), end};
}

Range SendBuffer::take_lost(std::size_t bytes_max) {
    Range& front = lost_.front();
    const Range taken{front.begin, std::min(front.end, front.begin + bytes_max)};
    front.begin = taken.end;
    skip_received();
    return taken;
}

void SendBuffer::note_lost(Range offsets) {
    offsets.begin = std::max(offsets.begin, received_);
    if (offsets.empty()) {
        return;
    }
    if (!lost_.empty()) {
        Range& last = lost_.back();
        const bool touches_last = offsets.begin <= last.end && last.begin <= offsets.end;
        // With no room for another range, sending too much again is the safe way out.
        if (touches_last || lost_.is_full()) {
            last = {std::min(last.begin, offsets.begin), std::max(last.end, offsets.end)};
            return;
        }
    }
    lost_.push(offsets);
}

void SendBuffer::handle_progress(std::uint64_t received, std::uint64_t limit) {
    assert(received <= sent_ && sent_ <= std::min(written_, limit_));
    limit_ = std::max(limit_, limit);
    received_ = std::max(received_, received);
    store_.release(received_);
    return_loans_below(received_);
    skip_received();
}

void SendBuffer::skip_received() {
    for (; !lost_.empty(); lost_.pop()) {
        Range& front = lost_.front();
        front.begin = std::max(front.begin, received_);
        if (!front.empty()) {
            return;
        }
    }
}

} // namespace trunkline::nic::reliable
