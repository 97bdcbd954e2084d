#include "client/c/boundary.hh"

#include <trunkline/files.hh>

struct trunkline_file_sender : trunkline::client::FileSender {
    using FileSender::FileSender;

    trunkline::client::FileResult last_result;
};

struct trunkline_file_receiver : trunkline::client::FileReceiver {
    using FileReceiver::FileReceiver;
};

namespace trunkline::client::c {
namespace {

const char* name_of(FileState state) {
    return to_string(state).data(); // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.
}

trunkline_file_result view_of(const FileResult& result) {
    return {result.name.c_str(),   result.size,           result.hash.c_str(),
            name_of(result.state), result.reason.c_str(), result.digest.c_str(),
            result.resumed_at,     result.peer.c_str()};
}

template <typename Given>
std::function<void(const FileProgress&)> progress_callback(const Given& from) {
    if (from.on_progress == nullptr) {
        return {};
    }
    return [tell = from.on_progress, context = from.context](const FileProgress& progress) {
        const std::string name(progress.name);
        const std::string waiting_for(progress.waiting_for);
        const trunkline_file_progress view{progress.files,          name.c_str(),
                                           progress.done_bytes,     progress.total_bytes,
                                           name_of(progress.state), waiting_for.c_str()};
        tell(context, &view);
    };
}

/// A transfer blocks anyway, and has no call with which to reconnect.
Options transfer_options_of(const trunkline_options* gateway) {
    Options options = options_of(gateway);
    options.manual_reconnect = false;
    return options;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

trunkline_status trunkline_file_sender_open(const trunkline_options* gateway, const char* receiver,
                                            const trunkline_file_sender_options* options,
                                            trunkline_file_sender** sender) {
    return guard([&] {
        required(sender, "sender") = nullptr;
        const trunkline_file_sender_options& from = or_defaults(options);
        FileSenderOptions chosen{.on_progress = progress_callback(from)};
        if (from.hash != nullptr) {
            chosen.hash = from.hash;
        }
        set_timeout(chosen.start_timeout, from.start_timeout_ms);
        set_timeout(chosen.timeout, from.timeout_ms);
        *sender = new trunkline_file_sender(transfer_options_of(gateway),
                                            &required(receiver, "receiver"), std::move(chosen));
    });
}

trunkline_status trunkline_file_send(trunkline_file_sender* sender, const char* path,
                                     const char* name, trunkline_file_result* result) {
    return guard([&] {
        required(result, "result") = {};
        FileResult ended =
            required(sender, "sender").send(&required(path, "path"), text_or_empty(name));
        sender->last_result = std::move(ended);
        *result = view_of(sender->last_result);
    });
}

void trunkline_file_sender_stop(trunkline_file_sender* sender) {
    sender->stop();
}

void trunkline_file_sender_close(trunkline_file_sender* sender) {
    delete sender;
}

trunkline_status trunkline_file_receiver_open(const trunkline_options* gateway, const char* folder,
                                              const trunkline_file_receiver_options* options,
                                              trunkline_file_receiver** receiver) {
    return guard([&] {
        required(receiver, "receiver") = nullptr;
        const trunkline_file_receiver_options& from = or_defaults(options);
        FileReceiverOptions chosen{.overwrite = from.overwrite,
                                   .count = from.count,
                                   .on_progress = progress_callback(from)};
        if (from.window_bytes != 0) {
            chosen.window_bytes = from.window_bytes;
        }
        if (from.on_result != nullptr) {
            chosen.on_result = [tell = from.on_result,
                                context = from.context](const FileResult& result) {
                const trunkline_file_result view = view_of(result);
                tell(context, &view);
            };
        }
        *receiver = new trunkline_file_receiver(transfer_options_of(gateway),
                                                &required(folder, "folder"), std::move(chosen));
    });
}

trunkline_status trunkline_file_receiver_attach(trunkline_file_receiver* receiver, const char* name,
                                                trunkline_result** result) {
    if (result != nullptr) {
        *result = nullptr;
    }
    return guard(
        [&] { give_result(result, required(receiver, "receiver").attach(text_or_empty(name))); });
}

trunkline_status trunkline_file_receiver_run(trunkline_file_receiver* receiver) {
    return guard([&] { required(receiver, "receiver").run(); });
}

void trunkline_file_receiver_stop(trunkline_file_receiver* receiver) {
    receiver->stop();
}

void trunkline_file_receiver_close(trunkline_file_receiver* receiver) {
    delete receiver;
}

} // extern "C"
#pragma GCC visibility pop

} // namespace trunkline::client::c
