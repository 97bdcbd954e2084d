#include "base/event/resolver.hh"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <list>
#include <mutex>
#include <thread>

namespace trunkline {
namespace {

namespace asio = boost::asio;

/// One for each loop, which owns it.
class Resolver : public asio::execution_context::service {
public:
    static inline asio::execution_context::id id;

    explicit Resolver(asio::execution_context& context) : service(context) {}

    void ask(Loop& loop, const std::string& name, LookedUp done) {
        const auto asked = std::ranges::find(questions_, name, &Question::name);
        if (asked != questions_.end()) {
            asked->askers.push_back(std::move(done));
            return;
        }
        questions_.push_back({name, {std::move(done)}});
        if (questions_.size() == 1) {
            begin_first(loop);
        }
    }

private:
    struct Question {
        std::string name;
        std::vector<LookedUp> askers;
    };

    /// All that a look-up's thread may touch once the loop has gone.
    struct Lifeline {
        std::mutex mutex;
        bool is_cut = false;
    };

    void begin_first(Loop& loop) {
        std::thread([this, &loop, lifeline = lifeline_, name = questions_.front().name] {
            asio::io_context unused;
            boost::system::error_code error;
            std::vector<asio::ip::address> addresses;
            for (const auto& entry : asio::ip::tcp::resolver(unused).resolve(
                     name, "0", asio::ip::tcp::resolver::numeric_service, error)) {
                addresses.push_back(entry.endpoint().address());
            }
            if (const std::scoped_lock lock(lifeline->mutex); !lifeline->is_cut) {
                loop.post([this, &loop, addresses, reason = error ? error.message() : ""] {
                    end_first(loop, addresses, reason);
                });
            }
        }).detach();
    }

    void end_first(Loop& loop, const std::vector<asio::ip::address>& addresses,
                   const std::string& error) {
        const Question answered = std::move(questions_.front());
        questions_.pop_front();
        if (!questions_.empty()) {
            begin_first(loop);
        }
        for (const LookedUp& done : answered.askers) {
            done(addresses, error);
        }
    }

    void shutdown() override {
        questions_.clear();
        const std::scoped_lock lock(lifeline_->mutex);
        lifeline_->is_cut = true;
    }

    std::list<Question> questions_;
    std::shared_ptr<Lifeline> lifeline_ = std::make_shared<Lifeline>();
};

} // namespace

void look_up(Loop& loop, const std::string& name, LookedUp done) {
    asio::execution_context& context = loop.asio();
    asio::use_service<Resolver>(context).ask(loop, name, std::move(done));
}

} // namespace trunkline
