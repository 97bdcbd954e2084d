#pragma once

#include "nic/dpdk/device_name.hh"

namespace trunkline::nic::dpdk {

/// The Unix socket on which the two ends of a memif meet.
class MemifSocket {
public:
    explicit MemifSocket(const DeviceName& device);

    bool is_server() const { return is_server_; }

    /// Removes the file that a killed server left, on which the driver's bind would fail.
    void remove_if_stale() const;

    /// This process's descriptors for it: the listener and its connections, or the client's
    /// connection. The driver does not tell, so they are found by their address.
    std::vector<int> descriptors() const;

private:
    bool is_ours(int fd) const;

    std::string path_;
    bool is_abstract_;
    bool is_server_;
};

} // namespace trunkline::nic::dpdk
