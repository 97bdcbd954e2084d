#pragma once

#include "client/file/storage.hh"

namespace trunkline::client::file {

/// One file being written to a store. It does not throw: a failure ends in State::failed.
class IncomingFile {
public:
    IncomingFile(Offer offer, Store& store);

    /// In State::checking, each work() hashes one part of what was on disk already.
    bool has_work() const;
    void work();

    /// Compares the sender's digest with ours once both cover all that was on disk already, or the
    /// whole file. Any other digest is ignored.
    void verify(const PrefixDigest& prefix);
    void append(const Part& part);

    const Offer& offer() const { return offer_; }
    State state() const { return result_.state; }
    std::uint64_t have() const { return have_; }
    const FileResult& result() const { return result_; }

private:
    template <typename Step>
    void attempt(Step step);
    void open_partial();
    void start_over(State state, std::uint64_t have);
    void resume_or_restart(bool are_same);
    void commit_or_discard(bool is_same);
    void end(State state, std::string reason = {});

    Store& store_;
    Offer offer_;
    FileResult result_;
    std::unique_ptr<ReadableFile> existing_;
    std::unique_ptr<PartialFile> partial_;
    std::optional<Hasher> hasher_;
    std::uint64_t have_ = 0;
};

} // namespace trunkline::client::file
