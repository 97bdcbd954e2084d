#include "cli/file/intake.hh"

namespace trunkline::cli::file {

template <typename Step>
void Intake::attempt(Step step) {
    try {
        step();
    } catch (const std::runtime_error& error) {
        end(State::failed, error.what());
    }
}

Intake::Intake(Offer offer, Store& store) : store_(store), outcome_{std::move(offer)} {
    attempt([this] {
        if (const std::string_view error = name_error(outcome_.offer.name); !error.empty()) {
            throw std::runtime_error(std::string(error));
        }
        // A command that is run again should pass over the files that it delivered before.
        twin_ = store_.find_twin(outcome_.offer);
        if (twin_) {
            start_over(State::checking, twin_->size());
        } else {
            open_draft();
        }
    });
}

void Intake::open_draft() {
    draft_ = store_.open_draft(offer());
    if (draft_->size() > offer().size) {
        draft_->clear();
    }
    start_over(draft_->size() > 0 ? State::checking : State::receiving, draft_->size());
}

void Intake::start_over(State state, std::uint64_t have) {
    hasher_.emplace(offer().hash);
    outcome_.state = state;
    have_ = have;
}

bool Intake::has_work() const {
    return state() == State::checking && hasher_->bytes() < have_;
}

void Intake::work() {
    attempt([this] { hasher_->step_towards(have_, twin_ ? *twin_ : *draft_); });
}

void Intake::consider(const Proof& proof) {
    attempt([&] {
        if (state() == State::checking && !has_work() && proof.bytes == have_) {
            judge_earlier_bytes(proof == hasher_->proof());
        }
        if (state() == State::receiving && have_ == offer().size && proof.bytes == have_) {
            judge_whole(proof == hasher_->proof());
        }
    });
}

void Intake::judge_earlier_bytes(bool are_same) {
    if (twin_ && are_same) {
        end(State::present);
    } else if (twin_) {
        twin_.reset();
        open_draft();
    } else if (are_same) {
        outcome_.state = State::receiving;
        outcome_.resumed_at = have_;
    } else {
        draft_->clear();
        start_over(State::receiving, 0);
    }
}

void Intake::judge_whole(bool is_same) {
    if (is_same) {
        draft_->commit();
        end(State::stored);
    } else {
        draft_->clear();
        end(State::failed, "what arrived does not have the sender's " + offer().hash);
    }
}

void Intake::append(Bytes data) {
    attempt([&] {
        draft_->append(data);
        hasher_->add(data);
        have_ += data.size();
    });
}

void Intake::end(State verdict, std::string reason) {
    outcome_.state = verdict;
    outcome_.reason = std::move(reason);
    outcome_.digest = verdict == State::failed ? "" : hasher_->proof().digest;
    twin_.reset();
    draft_.reset();
}

} // namespace trunkline::cli::file
