#pragma once

// File transfer between clients of one tenant, anywhere in the mesh. These classes are the two ends
// of `trunkline file send` and `trunkline file receive`, and work with either.

#include <trunkline/client.hh>

namespace trunkline::client {

enum class FileState : std::uint8_t {
    queued,    ///< The receiver has not accepted the file yet.
    checking,  ///< Both ends hash what the receiver has from before.
    receiving, ///< Parts are on their way.
    stored,
    present, ///< The receiver had the same bytes under that name already.
    failed,
};

/// The enumerator's name.
TRUNKLINE_API std::string_view to_string(FileState state);

/// Why a file cannot be sent under this name, or empty if it can.
TRUNKLINE_API std::string_view file_name_error(std::string_view name);

/// The name that a file or folder is sent under by default. For `.` it is the current folder's.
TRUNKLINE_API std::string file_base_name(const std::string& path);

struct FileResult {
    std::string name{}; ///< Within a folder, a path that begins with that folder's name.
    std::uint64_t size = 0;
    std::string hash{};
    /// At a receiver, a state before `stored` means that the transfer broke off and can resume.
    FileState state = FileState::failed;
    std::string reason{}; ///< Why it failed or broke off.
    std::string digest{}; ///< In hex, if it is `stored` or `present`.
    std::uint64_t resumed_at = 0;
    std::string peer{}; ///< The other end's node id.
};

/// Its views are valid during the callback. A receiver gives the sums over all that is arriving.
struct FileProgress {
    std::size_t files = 0;
    std::string_view name{}; ///< Of one of the files.
    std::uint64_t done_bytes = 0;
    std::uint64_t total_bytes = 0; ///< While a sender is `checking`, what there is to check.
    FileState state = FileState::receiving;
    std::string_view waiting_for{}; ///< Why a sender is held up, if it is.
};

struct FileSenderOptions {
    std::string hash = "sha256"; ///< Or "md5".
    /// How long the receiver may take to start, counted from the sender's construction.
    Timeout start_timeout = std::chrono::seconds(2);
    /// How long to go on without an answer, or without a part arriving.
    Timeout timeout = std::chrono::minutes(10);
    std::function<void(const FileProgress&)> on_progress{};
};

struct FileReceiverOptions {
    bool overwrite = false;
    /// How far all senders together may be ahead of the disk; 1 MiB at least. The default is half
    /// of what a gateway lets a subscriber fall behind.
    std::uint64_t window_bytes = std::uint64_t{16} << 20U;
    /// run() returns once this many files have arrived or failed. Zero is no limit.
    std::uint64_t count = 0;
    std::function<void(const FileProgress&)> on_progress{};
    std::function<void(const FileResult&)> on_result{};
};

class FileSendLoop;
class FileReceiveLoop;

/// Sends files to one receiver over a Client of its own, for one thread at a time.
class TRUNKLINE_API FileSender {
public:
    /// Connects. `receiver` is a node id, or a region for `<region>_files`.
    FileSender(const Options& gateway, std::string_view receiver, FileSenderOptions options = {});
    ~FileSender();

    /// Sends a regular file or resumes it, by default under its base name. A failure of this one
    /// file is in the result. Throws Error if no other would fare better.
    FileResult send(const std::string& path, std::string_view name = {});

    /// Sends a folder and all within it, by default under its base name, or resumes that.
    /// `on_result` gets each file's result, and each folder's that failed. A symbolic link within
    /// it fails. Returns whether all arrived, and throws as send() does.
    bool send_folder(const std::string& path, std::string_view name = {},
                     const std::function<void(const FileResult&)>& on_result = {});

    /// Sends all that can be read from a descriptor, such as a pipe, and otherwise is as send().
    /// What is no regular file is first copied to one in $TMPDIR, or else in /var/tmp.
    FileResult send_stream(int descriptor, std::string_view name);

    /// This send() and all later ones throw `interrupted`. Safe in a signal handler and from any
    /// thread.
    void stop() noexcept;

    /// The receiver's node id.
    std::string receiver() const;

private:
    std::unique_ptr<FileSendLoop> loop_;
};

/// Stores what any sender sends it, over a Client of its own, for one thread at a time.
class TRUNKLINE_API FileReceiver {
public:
    /// Connects, and creates the folder if need be. Throws std::system_error if that is unusable.
    FileReceiver(const Options& gateway, const std::string& folder,
                 FileReceiverOptions options = {});
    ~FileReceiver();

    /// Becomes the agent `<region>_<name>`, and returns that id. The default name is `files`, or
    /// over TLS the certificate's.
    std::string attach(std::string_view name = {});

    /// After attach(), receives until stop() or until `count` is reached.
    void run();

    /// This run() and all later ones return. Safe in a signal handler and from any thread.
    void stop() noexcept;

private:
    std::unique_ptr<FileReceiveLoop> loop_;
};

} // namespace trunkline::client
