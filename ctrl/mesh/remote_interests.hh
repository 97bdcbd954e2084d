#pragma once

#include "ctrl/mesh/interest_book.hh"

namespace trunkline::ctrl {

/// What one gateway's subscribers want. It errs towards sending, since that gateway filters again:
/// a body pattern passes all until it is compiled, and so does a selector that we cannot parse.
class RemoteInterests {
public:
    RemoteInterests(unsigned workers, MeshOutput& output, std::function<void()> on_change)
        : output_(output),
          book_(InterestBook::Manner::generous, workers, output, std::move(on_change)) {}

    /// Each returns whether anything changed. Unless `is_for_us`, it is only kept to pass on.
    bool add(const dataplane::Interest& interest, bool is_for_us);
    bool remove(const dataplane::Interest& interest);

    std::vector<dataplane::Interest> all() const;

    /// Of them all, as they are sent.
    std::size_t bytes() const { return bytes_; }
    static std::size_t bytes_of(const dataplane::Interest& interest);

    std::shared_ptr<const dataplane::InterestSet> snapshot() { return book_.snapshot(); }

private:
    MeshOutput& output_;
    InterestBook book_;
    std::map<dataplane::Interest, std::shared_ptr<std::uint32_t>> ids_; // Null if not in the book.
    std::uint32_t last_id_ = 0;
    std::size_t bytes_ = 0;
};

} // namespace trunkline::ctrl
