#pragma once

#include "base/os/descriptor.hh"
#include "store/request.hh"

#include <atomic>
#include <memory>

namespace trunkline::dataplane {

template <typename T>
class Channel;

/// What the workers and the store's thread share.
class StoreQueues {
public:
    explicit StoreQueues(unsigned workers);
    ~StoreQueues();

    Channel<storage::Request*>& requests(unsigned worker) const;
    Channel<storage::Request*>& answers(unsigned worker) const;

    /// An eventfd, on which the store's thread sleeps.
    int signal() const { return signal_.get(); }
    void wake_store() const;

    std::atomic<bool> is_failing = false;

private:
    struct Pair;

    std::unique_ptr<Pair[]> pairs_;
    Descriptor signal_;
};

} // namespace trunkline::dataplane
