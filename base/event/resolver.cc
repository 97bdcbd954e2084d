#include "base/event/resolver.hh"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <deque>
#include <map>
#include <mutex>
#include <thread>

namespace trunkline {
namespace {

namespace asio = boost::asio;

/// The look-ups of one NameSource on one loop.
class LookUpPool {
public:
    explicit LookUpPool(Loop& loop) : loop_(loop), patience_(loop) {}

    ~LookUpPool() {
        const std::scoped_lock lock(lifeline_->mutex);
        lifeline_->is_cut = true;
    }

    void ask(const std::string& name, LookedUp done) {
        const auto asked = askers_.find(name);
        if (asked != askers_.end() && asked->second.size() == askers_per_name_max) {
            refuse(std::move(done), std::to_string(askers_per_name_max) +
                                        " requests already wait for the look-up of this name");
        } else if (asked != askers_.end()) {
            asked->second.push_back(std::move(done));
        } else if (waiting_.size() == look_ups_waiting_max) {
            refuse(std::move(done), busy_reason());
        } else {
            askers_[name].push_back(std::move(done));
            waiting_.push_back({name, Clock::now() + look_up_wait_max});
            serve_waiting();
        }
    }

private:
    struct Waiting {
        std::string name;
        Time refused_at;
    };

    /// All that a look-up's thread may touch once the pool has gone.
    struct Lifeline {
        std::mutex mutex;
        bool is_cut = false;
    };

    static std::string busy_reason() {
        return "the look-ups of " + std::to_string(look_ups_running_max) +
               " other names are still unanswered";
    }

    void refuse(LookedUp done, std::string reason) {
        loop_.post([tell = std::move(done), why = std::move(reason)] { tell({}, why); });
    }

    void refuse_all(const std::string& name, const std::string& reason) {
        auto refused = askers_.extract(name);
        for (LookedUp& done : refused.mapped()) {
            refuse(std::move(done), reason);
        }
    }

    void serve_waiting() {
        const Time now = Clock::now();
        for (; !waiting_.empty(); waiting_.pop_front()) {
            const Waiting& first = waiting_.front();
            if (running_ < look_ups_running_max) {
                begin(first.name);
            } else if (now >= first.refused_at) {
                refuse_all(first.name, busy_reason());
            } else {
                patience_.set(first.refused_at - now, [this] { serve_waiting(); });
                return;
            }
        }
    }

    void begin(const std::string& name) {
        const auto work = [this, lifeline = lifeline_, name] {
            asio::io_context unused;
            boost::system::error_code error;
            std::vector<asio::ip::address> addresses;
            for (const auto& entry : asio::ip::tcp::resolver(unused).resolve(
                     name, "0", asio::ip::tcp::resolver::numeric_service, error)) {
                addresses.push_back(entry.endpoint().address());
            }
            if (const std::scoped_lock lock(lifeline->mutex); !lifeline->is_cut) {
                loop_.post([this, name, addresses, reason = error ? error.message() : ""] {
                    end(name, addresses, reason);
                });
            }
        };
        try {
            std::thread(work).detach();
            ++running_;
        } catch (const std::system_error& error) {
            refuse_all(name, "no thread for the look-up: " + error.code().message());
        }
    }

    void end(const std::string& name, const std::vector<asio::ip::address>& addresses,
             const std::string& error) {
        const auto answered = askers_.extract(name);
        --running_;
        serve_waiting();
        for (const LookedUp& done : answered.mapped()) {
            done(addresses, error);
        }
    }

    Loop& loop_;
    std::map<std::string, std::vector<LookedUp>> askers_; // Of names both running and waiting.
    std::deque<Waiting> waiting_;
    std::size_t running_ = 0;
    Timer patience_;
    std::shared_ptr<Lifeline> lifeline_ = std::make_shared<Lifeline>();
};

/// One for each loop, which owns it.
class Resolver : public asio::execution_context::service {
public:
    static inline asio::execution_context::id id;

    explicit Resolver(asio::execution_context& context) : service(context) {}

    LookUpPool& pool(Loop& loop, NameSource source) {
        return pools_.try_emplace(source, loop).first->second;
    }

private:
    void shutdown() override { pools_.clear(); }

    std::map<NameSource, LookUpPool> pools_;
};

} // namespace

void look_up(Loop& loop, const std::string& name, NameSource source, LookedUp done) {
    asio::execution_context& context = loop.asio();
    asio::use_service<Resolver>(context).pool(loop, source).ask(name, std::move(done));
}

} // namespace trunkline
