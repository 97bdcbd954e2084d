#include "dataplane/spool/store_link.hh"

#include "dataplane/runtime/channel.hh"

#include <sys/eventfd.h>

namespace trunkline::dataplane {

struct StoreQueues::Pair {
    Channel<storage::Request*> requests;
    Channel<storage::Request*> answers;
};

StoreQueues::StoreQueues(unsigned workers)
    : pairs_(std::make_unique<Pair[]>(workers)), signal_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
}

StoreQueues::~StoreQueues() = default;

Channel<storage::Request*>& StoreQueues::requests(unsigned worker) const {
    return pairs_[worker].requests;
}

Channel<storage::Request*>& StoreQueues::answers(unsigned worker) const {
    return pairs_[worker].answers;
}

void StoreQueues::wake_store() const {
    ::eventfd_write(signal(), 1);
}

StoreLink::StoreLink(StoreQueues& queues, unsigned worker, std::pmr::memory_resource* memory)
    : queues_(queues), worker_(worker), allocator_(memory),
      sender_(std::make_unique<Sender<storage::Request*>>(queues.requests(worker), memory)),
      last_token_(std::uint64_t{worker} << 56U) {}

// The store's thread has stopped.
StoreLink::~StoreLink() {
    requests_.clear_and_dispose(
        [this](StoreRequest* request) { allocator_.delete_object(request); });
}

StoreRequest& StoreLink::make(StoreUser* user, storage::HolderId holder) {
    auto* const request = new (allocator_.allocate_object<StoreRequest>()) StoreRequest{
        {worker_, holder, storage::request::Ask{}},        {},
        std::pmr::vector<storage::Extent>(allocator_),     std::pmr::vector<std::byte>(allocator_),
        std::pmr::vector<storage::Settlement>(allocator_), user};
    requests_.push_back(*request);
    if (user != nullptr) {
        user->requests_.push_back(*request);
    }
    return *request;
}

void StoreLink::post(StoreRequest& request, const storage::Request::Body& body) {
    request.body = body;
    sender_->send(&request);
}

void StoreLink::send(StoreUser* user, storage::HolderId holder, const storage::Request::Body& body,
                     const storage::Page* spent) {
    StoreRequest& request = make(user, holder);
    request.spent = spent;
    post(request, body);
}

void StoreLink::append(StoreUser& user, storage::HolderId holder, Append append, const Batch& batch,
                       const Picks& picks, std::uint32_t offset) {
    StoreRequest& request = make(&user, holder);
    request.batch = batch;
    for (std::size_t index = 0; index < picks.extents(); ++index) {
        if (const auto [begin, end] = picks[index]; end > offset) {
            request.extents.push_back({std::max(begin, offset), end});
        }
    }
    append.frames = batch.buffer.get();
    append.extents = request.extents;
    post(request, append);
}

void StoreLink::append(StoreUser& user, storage::HolderId holder, const Append& append,
                       const Batch& batch) {
    Picks all(allocator_.resource());
    all.pick({0, batch.bytes(), batch.frames});
    this->append(user, holder, append, batch, all);
}

void StoreLink::append_gap(StoreUser* user, storage::HolderId holder, Append append, Bytes gap) {
    StoreRequest& request = make(user, holder);
    request.settlements.assign(append.settlements.begin(), append.settlements.end());
    append.settlements = request.settlements;
    request.gap.assign(gap.begin(), gap.end());
    append.gap = request.gap;
    post(request, append);
}

void StoreLink::append_gap(StoreUser* user, storage::HolderId holder, const Append& append,
                           const Gap& gap) {
    const std::string_view origin = gap.origin.view();
    const wire::GapNotice notice{gap.frames, gap.cause, static_cast<std::uint8_t>(origin.size())};
    const FixedString<sizeof notice + sizeof(NodeName)> text{text_of(object_bytes(notice)), origin};
    append_gap(user, holder, append, bytes_of(text.view()));
}

Gap StoreLink::parse_gap(Bytes bytes) {
    ByteReader reader(bytes);
    const auto notice = reader.read<wire::GapNotice>();
    return {std::clamp(notice.cause, wire::GapCause::too_slow, wire::GapCause::damaged),
            notice.frames, NodeName(reader.text(notice.origin_bytes))};
}

std::size_t StoreLink::receive() {
    std::size_t count = 0;
    for (storage::Request* answered = nullptr;
         !requests_.empty() && count < Channel<storage::Request*>::capacity &&
         queues_.answers(worker_).try_pop(answered);
         ++count) {
        auto& request = static_cast<StoreRequest&>(*answered);
        if (request.for_user.is_linked()) {
            request.for_user.unlink();
            request.user->on_answer(request);
        } else if (const auto* read = std::get_if<storage::request::Read>(&request.body);
                   read != nullptr && read->page != nullptr) {
            send(nullptr, request.holder, storage::request::Ask{}, read->page);
        }
        allocator_.delete_object(&request);
    }
    return count;
}

bool StoreLink::flush() {
    if (sender_->flush()) {
        queues_.wake_store();
    }
    return sender_->backlog() > 0;
}

bool StoreLink::has_answers() const {
    return !requests_.empty() && queues_.answers(worker_).depth() > 0;
}

} // namespace trunkline::dataplane
