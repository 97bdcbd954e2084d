#pragma once

#include "gateway/clients/tenants.hh"
#include "protocols/wsapi/listings.hh"

namespace trunkline::gateway::wsapi {

/// Answers what wsapi's sockets send to the control core. JSON is read and written on the setup
/// thread; the answers come from calls to the gateway that a request names.
class Requests {
public:
    explicit Requests(const Host& host) : host_(host) {}

    void on_handshake(dataplane::TaskId stream, const std::shared_ptr<const Principal>& principal,
                      Bytes json);
    void on_request(dataplane::TaskId socket, const std::shared_ptr<const Principal>& principal,
                    Bytes json);

private:
    struct Job {
        dataplane::TaskId socket;
        std::string caller;
        std::string tenant;
        std::shared_ptr<const dataplane::Rights> rights;
        Request request;
        std::string payload; // For the callee.
    };
    using JobRef = std::shared_ptr<const Job>;
    /// It runs on the setup thread.
    using Results = std::function<Fields(const std::string& answer)>;

    void dispatch(const JobRef& job);
    void take_inventory(const JobRef& job, const std::string& node,
                        const std::vector<Gateway>& gateways);
    void call(const Job& job, const std::string& node, const std::string& action,
              std::uint32_t timeout_ms, Answered done);
    void reply(const JobRef& job, const Outcome& outcome, const Results& results);
    void refuse(const JobRef& job, const std::string& reason) {
        reply(job, {wire::Fault::refused, reason}, {});
    }

    const Host& host_;
};

} // namespace trunkline::gateway::wsapi
