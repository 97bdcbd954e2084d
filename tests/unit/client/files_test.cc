// The public API of file transfer, through the shared library and a real gateway.

#include "tests/unit/client/real_gateway.hh"

#include <trunkline/files.hh>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <future>

namespace trunkline::client {
namespace {

class Files : public RealGateway {
protected:
    ~Files() override { stop_receiver(); }

    /// Returns its node id.
    std::string start_receiver(FileReceiverOptions settings = {}) {
        settings.on_result = [this](const FileResult& result) { results_.push_back(result); };
        receiver_.emplace(options(), path("inbox"), settings);
        std::string node = receiver_->attach();
        running_ = std::async(std::launch::async, [this] { receiver_->run(); });
        return node;
    }

    void stop_receiver() {
        if (running_.valid()) {
            receiver_->stop();
            running_.get();
        }
    }

    std::string write(const std::string& name, const std::string& content) const {
        std::ofstream(path(name)) << content;
        return path(name);
    }

    std::string read(const std::string& name) const {
        return (std::ostringstream() << std::ifstream(path(name)).rdbuf()).str();
    }

    std::vector<FileResult> results_; // The receiver's thread owns it until run() has returned.
    std::optional<FileReceiver> receiver_;
    std::future<void> running_;
};

TEST_F(Files, BothEndsGetEachResult) {
    const std::string node = start_receiver({.count = 3});
    FileSender sender(options(), node.substr(0, node.find('_')),
                      {.hash = "md5", .timeout = forever});
    const FileResult sent = sender.send(write("a", "abc"));
    EXPECT_EQ(std::tie(sent.name, sent.state, sent.size, sent.peer),
              std::tuple("a", FileState::stored, 3U, node));
    EXPECT_EQ(sent.digest, "900150983cd24fb0d6963f7d28e17f72");
    EXPECT_EQ(sender.send(path("a")).state, FileState::present);
    EXPECT_THAT(sender.send(path("missing")).reason, testing::HasSubstr("cannot open"));
    EXPECT_EQ(sender.send(write("b", "other"), "a").state, FileState::failed);

    ASSERT_EQ(running_.wait_for(patience), std::future_status::ready);
    ASSERT_EQ(results_.size(), 3U);
    EXPECT_EQ(results_[0].digest, sent.digest);
    EXPECT_EQ(to_string(results_[2].state), "failed");
    EXPECT_EQ(read("inbox/a"), "abc");
}

TEST_F(Files, AFolderAndAPipeAreSent) {
    FileSender sender(options(), start_receiver());
    std::filesystem::create_directories(path("tree/inner"));
    write("tree/inner/a", "abc");
    std::vector<std::string> names;
    EXPECT_TRUE(sender.send_folder(path("tree/inner/.."), {},
                                   [&](const FileResult& each) { names.push_back(each.name); }));
    EXPECT_EQ(names, std::vector<std::string>{"tree/inner/a"});
    EXPECT_EQ(read("inbox/tree/inner/a"), "abc");
    EXPECT_FALSE(sender.send_folder(path("missing")));
    EXPECT_FALSE(sender.send_folder(path("tree"), ".."));
    EXPECT_EQ(sender.send(path("tree/inner/a"), "b/").state, FileState::failed);

    const std::unique_ptr<FILE, int (*)(FILE*)> pipe(::popen("printf piped", "r"), ::pclose);
    EXPECT_EQ(sender.send_stream(::fileno(pipe.get()), "b").state, FileState::stored);
    EXPECT_EQ(read("inbox/b"), "piped");
}

TEST_F(Files, AStoppedTransferResumes) {
    const std::string node = start_receiver({.window_bytes = mib});
    const std::string content(4 * mib + 1, 'x');
    std::optional<FileSender> first;
    const auto stop_midway = [&](const FileProgress& progress) {
        EXPECT_EQ(progress.total_bytes, content.size());
        if (progress.done_bytes >= mib) {
            first->stop();
        }
    };
    first.emplace(options(), node, FileSenderOptions{.on_progress = stop_midway});
    expect_error(ErrorCode::interrupted, "interrupted", [&] { first->send(write("f", content)); });

    const FileResult resumed = FileSender(options(), node).send(path("f"));
    EXPECT_EQ(resumed.state, FileState::stored);
    EXPECT_GE(resumed.resumed_at, mib);
    EXPECT_TRUE(read("inbox/f") == content);
    stop_receiver();
    ASSERT_EQ(results_.size(), 2U);
    EXPECT_EQ(results_[0].state, FileState::receiving);
}

TEST_F(Files, WhatNoFileCouldGetPastIsThrown) {
    const std::string gateway = Client(options()).gateway();
    FileSender to_nobody(options(), gateway + "x", {.start_timeout = Timeout::zero()});
    expect_error(ErrorCode::no_such_node, "there is no receiver",
                 [&] { to_nobody.send(write("f", "abc")); });
    EXPECT_THROW(FileSender(options(), "east", {.hash = "crc"}), std::invalid_argument);
    EXPECT_THROW(FileReceiver(options(), path("inbox"), {.window_bytes = 0}),
                 std::invalid_argument);
    EXPECT_THROW(FileReceiver(options(), path("f")), std::system_error);
    EXPECT_EQ(file_name_error("a/b"), "a file's name cannot be a path");
}

} // namespace
} // namespace trunkline::client
