#include "cli/file/incoming_file.hh"

namespace trunkline::cli::file {

template <typename Step>
void IncomingFile::attempt(Step step) {
    try {
        step();
    } catch (const std::runtime_error& error) {
        end(State::failed, error.what());
    }
}

IncomingFile::IncomingFile(Offer offer, Store& store) : store_(store), outcome_{std::move(offer)} {
    attempt([this] {
        if (const std::string_view error = name_error(outcome_.offer.name); !error.empty()) {
            throw std::runtime_error(std::string(error));
        }
        // A sender that is run again should pass over the files that it delivered before.
        existing_ = store_.find_existing(outcome_.offer);
        if (existing_) {
            start_over(State::checking, existing_->size());
        } else {
            open_partial();
        }
    });
}

void IncomingFile::open_partial() {
    partial_ = store_.open_partial(offer());
    if (partial_->size() > offer().size) {
        partial_->clear();
    }
    start_over(partial_->size() > 0 ? State::checking : State::receiving, partial_->size());
}

void IncomingFile::start_over(State state, std::uint64_t have) {
    hasher_.emplace(offer().hash);
    outcome_.state = state;
    have_ = have;
}

bool IncomingFile::has_work() const {
    return state() == State::checking && hasher_->bytes() < have_;
}

void IncomingFile::work() {
    attempt([this] { hasher_->step_towards(have_, existing_ ? *existing_ : *partial_); });
}

void IncomingFile::verify(const PrefixDigest& prefix) {
    attempt([&] {
        if (state() == State::checking && !has_work() && prefix.bytes == have_) {
            resume_or_restart(prefix == hasher_->prefix());
        }
        if (state() == State::receiving && have_ == offer().size && prefix.bytes == have_) {
            commit_or_discard(prefix == hasher_->prefix());
        }
    });
}

void IncomingFile::resume_or_restart(bool are_same) {
    if (existing_ && are_same) {
        end(State::present);
    } else if (existing_) {
        existing_.reset();
        open_partial();
    } else if (are_same) {
        outcome_.state = State::receiving;
        outcome_.resumed_at = have_;
    } else {
        partial_->clear();
        start_over(State::receiving, 0);
    }
}

void IncomingFile::commit_or_discard(bool is_same) {
    if (is_same) {
        partial_->commit();
        end(State::stored);
    } else {
        partial_->clear();
        end(State::failed, "what arrived does not have the sender's " + offer().hash);
    }
}

void IncomingFile::append(Bytes data) {
    attempt([&] {
        partial_->append(data);
        hasher_->add(data);
        have_ += data.size();
    });
}

void IncomingFile::end(State result, std::string reason) {
    outcome_.state = result;
    outcome_.reason = std::move(reason);
    outcome_.digest = result == State::failed ? "" : hasher_->prefix().digest;
    existing_.reset();
    partial_.reset();
}

} // namespace trunkline::cli::file
