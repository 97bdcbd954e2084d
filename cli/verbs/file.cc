#include "base/bytes.hh"
#include "cli/output/file_display.hh"
#include "cli/output/output.hh"
#include "cli/stop_signals.hh"
#include "cli/verbs/verbs.hh"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <set>

namespace trunkline::cli {
namespace {

using client::FileProgress;
using client::FileResult;
using client::FileState;

constexpr std::string_view standard_input = "-";

std::string name_for(const std::string& path, const FileSendArguments& arguments) {
    return arguments.name.value_or(client::file_base_name(path));
}

void check_names(const FileSendArguments& arguments) {
    if (arguments.name && !client::file_name_error(*arguments.name).empty()) {
        throw std::invalid_argument("--name: " +
                                    std::string(client::file_name_error(*arguments.name)));
    }
    if (arguments.name && arguments.paths.size() > 1) {
        throw std::invalid_argument("--name is for a single file");
    }
    std::set<std::string> names;
    for (const std::string& path : arguments.paths) {
        if (path == standard_input && !arguments.name) {
            throw std::invalid_argument("standard input needs --name");
        }
        if (const std::string name = name_for(path, arguments); !names.insert(name).second) {
            throw std::invalid_argument("two files would arrive as " + name);
        }
    }
}

std::string with_advice(const client::Error& error) {
    const std::string reason = error.what();
    if (error.code() == client::ErrorCode::interrupted) {
        return reason + "; the same command resumes it";
    }
    const bool is_absent = error.code() == client::ErrorCode::no_such_node;
    return is_absent ? reason + ": start `trunkline file receive` there" : reason;
}

} // namespace

int file_send(const client::Options& gateway, const FileSendArguments& arguments) {
    check_names(arguments);
    std::signal(SIGXFSZ, SIG_IGN); // For the copy of standard input.
    FileDisplay display(arguments.as_json);
    client::FileSenderOptions options = arguments.options;
    options.on_progress = [&](const FileProgress& progress) { display.show_sending(progress); };
    client::FileSender sender(gateway, arguments.to, options);
    const StopSignals stop(display.output(), [&] { sender.stop(); });
    bool has_failed = false;
    bool has_given_up = false;
    const auto show = [&](const FileResult& result) {
        display.show(result);
        has_failed |= result.state == FileState::failed;
    };
    for (const std::string& path : arguments.paths) {
        const std::string name = name_for(path, arguments);
        try {
            if (has_given_up) {
                show({.name = name, .reason = "not sent", .peer = sender.receiver()});
            } else if (path == standard_input) {
                show(sender.send_stream(STDIN_FILENO, name));
            } else if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
                sender.send_folder(path, name, show);
            } else {
                show(sender.send(path, name));
            }
        } catch (const client::Error& error) {
            show({.name = name, .reason = with_advice(error), .peer = sender.receiver()});
            has_given_up = true;
        }
    }
    return has_failed ? exit_failure : exit_success;
}

int file_receive(const client::Options& gateway, const FileReceiveArguments& arguments) {
    std::signal(SIGXFSZ, SIG_IGN); // A file over the limit then fails like one on a full disk.
    FileDisplay display(arguments.as_json);
    std::uint64_t arrived = 0;
    client::FileReceiverOptions options = arguments.options;
    options.window_bytes = arguments.window_mib * mib;
    options.on_progress = [&](const FileProgress& progress) { display.show_receiving(progress); };
    options.on_result = [&](const FileResult& result) {
        display.show(result);
        arrived += result.state == FileState::stored || result.state == FileState::present ? 1 : 0;
    };
    client::FileReceiver receiver(gateway, arguments.dir, options);
    const StopSignals stop(display.output(), [&] { receiver.stop(); });
    client::until_interrupted([&] {
        tell("receiving as " + receiver.attach(arguments.name) + " into " + arguments.dir);
        receiver.run();
    });
    return arrived >= options.count ? exit_success : exit_failure;
}

} // namespace trunkline::cli
