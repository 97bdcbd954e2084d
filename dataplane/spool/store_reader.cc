#include "dataplane/spool/store_reader.hh"

namespace trunkline::dataplane {

StoreReader::StoreReader(StoreLink& link, storage::HolderId holder, StoreUser& owner)
    : link_(link), holder_(holder), owner_(owner), token_(link.new_token()) {
    ask(nullptr);
}

StoreReader::~StoreReader() {
    if (next_page_ != nullptr) {
        link_.send(nullptr, holder_, storage::request::Ask{}, next_page_);
    }
    link_.send(nullptr, holder_, storage::request::Close{token_, handed_until_}, page_);
}

void StoreReader::ask(const storage::Page* spent) {
    if (!awaits_answers() && next_page_ == nullptr) {
        link_.send(this, holder_, storage::request::Read{token_, read_until_}, spent);
    } else if (spent != nullptr) {
        link_.send(nullptr, holder_, storage::request::Ask{}, spent);
    }
}

void StoreReader::on_answer(StoreRequest& request) {
    const storage::Page* const page = std::get<storage::request::Read>(request.body).page;
    (page_ == nullptr ? page_ : next_page_) = page;
    read_until_ = page->pieces.back().first + page->pieces.back().count;
    ask(nullptr);
    owner_.on_answer(request);
}

void StoreReader::pop() {
    if (++piece_ == page_->pieces.size()) {
        piece_ = 0;
        ask(std::exchange(page_, std::exchange(next_page_, nullptr)));
    }
}

} // namespace trunkline::dataplane
