#pragma once

#include "dataplane/spool/store_link.hh"

namespace trunkline::dataplane {

/// Reads a holder's pieces in order, from the first that is not settled, and a page ahead.
class StoreReader final : private StoreUser {
public:
    /// `owner` gets each answer too.
    StoreReader(StoreLink& link, storage::HolderId holder, StoreUser& owner);
    StoreReader(const StoreReader&) = delete;
    StoreReader& operator=(const StoreReader&) = delete;
    ~StoreReader();

    /// Null if there is none for now. It and its bytes last until pop().
    const storage::Page::Piece* front() const {
        return page_ != nullptr ? &page_->pieces[piece_] : nullptr;
    }
    Bytes bytes() const { return page_->bytes_of(*front()); }
    /// What an earlier reader may have passed on.
    std::uint64_t handed_earlier_until() const { return page_->handed_until; }
    void pop();

    /// For the next reader.
    void note_handed_until(std::uint64_t number) { handed_until_ = number; }

private:
    void on_answer(StoreRequest& request) override;
    void ask(const storage::Page* spent);

    StoreLink& link_;
    const storage::HolderId holder_;
    StoreUser& owner_;
    const std::uint64_t token_;
    const storage::Page* page_ = nullptr;
    const storage::Page* next_page_ = nullptr;
    std::size_t piece_ = 0;
    std::uint64_t read_until_ = 0;
    std::uint64_t handed_until_ = 0;
};

} // namespace trunkline::dataplane
