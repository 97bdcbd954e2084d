#include "client/file/incoming_file.hh"

namespace trunkline::client::file {

template <typename Step>
void IncomingFile::attempt(Step step) {
    try {
        step();
    } catch (const std::runtime_error& error) {
        end(State::failed, error.what());
    }
}

IncomingFile::IncomingFile(Offer offer, Store& store)
    : store_(store), offer_(std::move(offer)), result_{offer_.name, offer_.size, offer_.hash} {
    attempt([this] {
        if (const std::string_view error = path_error(offer_.name); !error.empty()) {
            throw std::runtime_error(std::string(error));
        }
        if (is_folder_name(offer_.name)) {
            start_over(State::receiving, 0);
            store_.make_folder(offer_);
            end(State::stored);
            return;
        }
        // A sender that is run again should pass over the files that it delivered before.
        existing_ = store_.find_existing(offer_);
        if (existing_) {
            start_over(State::checking, existing_->size());
        } else {
            open_partial();
        }
    });
}

void IncomingFile::open_partial() {
    partial_ = store_.open_partial(offer_);
    if (partial_->size() > offer_.size) {
        partial_->clear();
    }
    start_over(partial_->size() > 0 ? State::checking : State::receiving, partial_->size());
}

void IncomingFile::start_over(State state, std::uint64_t have) {
    hasher_.emplace(offer_.hash);
    result_.state = state;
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
        if (state() == State::receiving && have_ == offer_.size && prefix.bytes == have_) {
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
        result_.state = State::receiving;
        result_.resumed_at = have_;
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
        end(State::failed, "what arrived does not have the sender's " + offer_.hash);
    }
}

void IncomingFile::append(const Part& part) {
    attempt([&] {
        partial_->append(part.data);
        hasher_->add(part.data);
        if (part.hole_bytes > 0) {
            partial_->append_hole(part.hole_bytes);
            hasher_->add_zeros(part.hole_bytes);
        }
        have_ = hasher_->bytes();
    });
}

void IncomingFile::end(State state, std::string reason) {
    result_.state = state;
    result_.reason = std::move(reason);
    result_.digest = state == State::failed ? "" : hasher_->prefix().digest;
    existing_.reset();
    partial_.reset();
}

} // namespace trunkline::client::file
