#pragma once

#include "base/event/loop.hh"
#include "ctrl/control_core.hh"
#include "dataplane/dataplane.hh"
#include "dataplane/spool/store_server.hh"
#include "gateway/config/config.hh"
#include "store/folder.hh"

#include <thread>

namespace trunkline::gateway {

/// The one thread that waits for the store's disk. Its methods are for the control core.
class StoreThread {
public:
    using OnSummary = std::function<void(const storage::Summary&)>;

    /// Throws std::runtime_error if there is a store that cannot be read, since a gateway without
    /// it would confirm frames that it should keep. One that cannot be made is tried again.
    StoreThread(std::filesystem::path path, const Config& config, dataplane::Dataplane& dataplane,
                Loop& control);
    ~StoreThread();

    ctrl::Recollection take_recollection() { return std::move(recollection_); }
    const std::filesystem::path& path() const { return path_; }

    /// `on_summary` runs on the control core, soon after each change.
    void start(OnSummary on_summary);
    void use(ctrl::MeshOutput::StoreWork work, ctrl::MeshOutput::StoreDone done);
    void reconfigure(const Config& config);
    /// After the workers have stopped.
    void stop(const std::map<std::string, std::string>& memories);

private:
    void open();
    storage::Store::Limits limits() const;
    void take_turn();
    Duration poll();
    void tell(storage::Summary summary);
    std::string attempt(const ctrl::MeshOutput::StoreWork& work);

    const std::filesystem::path path_;
    dataplane::Dataplane& dataplane_;
    Loop& control_;
    OnSummary on_summary_;
    ctrl::Recollection recollection_;

    std::uint64_t bytes_; // 0 for a share of the file system.
    std::chrono::milliseconds age_max_;
    std::uint64_t fair_share_bytes_ = 0;
    std::optional<storage::Folder> folder_;
    std::optional<dataplane::StoreServer> server_;
    std::string open_fault_;
    Time next_opening_{};

    storage::Summary told_;
    Time told_at_{};
    Time summed_at_{};
    Loop loop_;
    Watch requests_;
    Timer next_turn_{loop_};
    std::thread thread_;
};

} // namespace trunkline::gateway
