#pragma once

#include "cli/file/hasher.hh"

#include <optional>

namespace trunkline::cli::file {

/// One file's way into a store, from the offer to the verdict. Any failure becomes the verdict.
class Intake {
public:
    Intake(Offer offer, Store& store);

    /// While it checks, it hashes what it had from before, a part at each step.
    bool has_work() const;
    void work();

    /// A proof counts once it covers just what is here, and that is all that is expected.
    void consider(const Proof& proof);
    void append(Bytes data);

    const Offer& offer() const { return outcome_.offer; }
    State state() const { return outcome_.state; }
    std::uint64_t have() const { return have_; }
    const Outcome& outcome() const { return outcome_; }

private:
    template <typename Step>
    void attempt(Step step);
    void open_draft();
    void start_over(State state, std::uint64_t have);
    void judge_earlier_bytes(bool are_same);
    void judge_whole(bool is_same);
    void end(State verdict, std::string reason = {});

    Store& store_;
    Outcome outcome_;
    std::unique_ptr<Content> twin_;
    std::unique_ptr<Draft> draft_;
    std::optional<Hasher> hasher_;
    std::uint64_t have_ = 0;
};

} // namespace trunkline::cli::file
