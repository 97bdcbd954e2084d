#include "dataplane/spool/store_server.hh"

namespace trunkline::dataplane {

StoreServer::StoreServer(WorkerQueues& queues, unsigned workers, storage::Disk& disk,
                         storage::Store::Limits limits, std::uint32_t salt)
    : queues_(queues), store_(disk, limits, salt, [this](storage::Request& request) {
          answered_.push_back(&request);
      }) {
    for (unsigned worker = 0; worker < workers; ++worker) {
        senders_.emplace_back(queues.store().answers(worker), std::pmr::get_default_resource());
    }
}

bool StoreServer::gather() {
    bool has_any = false;
    for (unsigned worker = 0; worker < senders_.size(); ++worker) {
        Channel<storage::Request*>& requests = queues_.store().requests(worker);
        storage::Request* request = nullptr;
        for (std::size_t left = 8 * requests.capacity; left > 0 && requests.try_pop(request);
             --left) {
            store_.take(*request);
            has_any = true;
        }
    }
    return has_any;
}

void StoreServer::flush() {
    queues_.store().is_failing.store(!store_.fault().empty(), std::memory_order_relaxed);
    for (storage::Request* const request : answered_) {
        senders_[request->worker].send(request);
    }
    answered_.clear();
    for (unsigned worker = 0; worker < senders_.size(); ++worker) {
        if (senders_[worker].flush()) {
            queues_.wake(worker);
        }
    }
}

bool StoreServer::has_unsent() const {
    return std::ranges::any_of(senders_, [](const auto& sender) { return sender.backlog() > 0; });
}

bool StoreServer::poll(std::uint64_t now_ms) {
    bool has_worked = gather();
    has_worked |= store_.serve_reads();
    store_.keep_up(now_ms);
    flush();
    has_worked |= store_.write(now_ms);
    flush();
    return has_worked;
}

} // namespace trunkline::dataplane
