#pragma once

#include "gateway/host.hh"

namespace trunkline::gateway {

class ConfigSource;

/// A whole gateway. Make it on the main thread, before any other thread exists.
class Gateway {
public:
    /// Starts the log and opens every port. Throws std::runtime_error, naming the remedy.
    /// `source` is what a reload reads, and must outlive it.
    explicit Gateway(Config config, const ConfigSource* source = nullptr);
    ~Gateway();

    /// Makes the calling thread the control core, until host().control.stop(), or the end of the
    /// drain that SIGINT or SIGTERM begins.
    void run();

    const Host& host() const;

private:
    class Parts;
    std::unique_ptr<Parts> parts_;
};

} // namespace trunkline::gateway
