#pragma once

#include "gateway/admin/actions.hh"

#include <filesystem>
#include <thread>

namespace trunkline::ctrl {

class QueryRegistry;

/// The windowed queries, as the control core sees them. They run on a thread of their own, and to
/// the workers each is a client like any other.
class Queries {
public:
    /// `dir` is for the saved ones. Throws std::runtime_error.
    Queries(const Host& host, const std::filesystem::path& dir, ControlCore& driver,
            Clients& clients, OwnActions& actions, StatusCollector& inspector);
    ~Queries();

    void reconfigure();

private:
    struct Pending {
        std::string tenant;
        Answered done;
    };

    void serve(const proto::Call& call, const Answered& done);
    Descriptor connect(const dataplane::Access& access);

    const Host& host_;
    ControlCore& driver_;
    Clients& clients_;
    const std::string own_tenant_;
    std::map<std::uint64_t, Pending> pending_;
    std::uint64_t last_call_ = 0;
    std::vector<std::shared_ptr<const QueryFigures>> roster_;

    Config config_; // The queries' thread's.
    Loop loop_;
    std::unique_ptr<QueryRegistry> registry_;
    std::thread thread_;
};

} // namespace trunkline::ctrl
