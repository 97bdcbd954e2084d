// Senders and a receiver, joined by a lossy queue, on a fake clock and a disk in memory.

#include "cli/output/file_display.hh"
#include "client/file/receiver.hh"
#include "client/file/sender.hh"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace trunkline::client::file {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t window = mib;

std::string noise(std::size_t size, unsigned seed = 1) {
    std::minstd_rand random(seed);
    std::string block(4099, '\0'); // A prime, so that no two parts are alike.
    for (char& byte : block) {
        byte = static_cast<char>(random() >> 8U);
    }
    std::string bytes;
    while (bytes.size() < size) {
        bytes += block;
    }
    return bytes.substr(0, size);
}

struct Memory final : PartialFile {
    explicit Memory(std::string& held, std::function<void()> then = {})
        : bytes(held), on_commit(std::move(then)) {}

    std::uint64_t size() const override { return bytes.size(); }
    void read(std::uint64_t offset, MutableBytes into) override {
        store(into.data(), bytes_of(bytes).subspan(offset, into.size()));
    }
    void append(Bytes data) override {
        if (bytes.size() + data.size() > room) {
            throw std::runtime_error("full");
        }
        bytes += text_of(data);
    }
    void append_hole(std::uint64_t count) override { bytes.append(count, '\0'); }
    Extent extent_at(std::uint64_t offset) override {
        if (!has_holes) {
            return {size()};
        }
        const bool is_hole = bytes[offset] == '\0';
        const auto end = is_hole ? bytes.find_first_not_of('\0', offset) : bytes.find('\0', offset);
        return {std::min(end, size()), is_hole};
    }
    void clear() override { bytes.clear(); }
    void commit() override { on_commit(); }

    std::string& bytes;
    std::function<void()> on_commit;
    std::size_t room = SIZE_MAX;
    bool has_holes = false;
};

struct MemoryStore final : Store {
    std::unique_ptr<ReadableFile> find_existing(const Offer& offer) override {
        const bool has_existing =
            files.contains(offer.name) && files[offer.name].size() == offer.size;
        return has_existing ? std::make_unique<Memory>(files[offer.name]) : nullptr;
    }
    std::unique_ptr<PartialFile> open_partial(const Offer& offer) override {
        if (files.contains(offer.name)) {
            throw std::runtime_error("taken");
        }
        auto partial = std::make_unique<Memory>(partials[offer.name], [this, name = offer.name] {
            files[name] = std::exchange(partials[name], "");
        });
        partial->room = room;
        return partial;
    }
    void make_folder(const Offer& offer) override { files[offer.name]; }

    std::map<std::string, std::string> files;
    std::map<std::string, std::string> partials;
    std::size_t room = SIZE_MAX;
};

struct End {
    End(std::uint64_t id, const Offer& offer, std::string content, Time now)
        : bytes(std::move(content)), sender(id, offer, source, 30s, now) {}

    State state() const { return sender.status().state; }

    std::string bytes;
    Memory source{bytes};
    Sender sender;
    bool is_asking = false;
    bool is_dead = false;
};

class FileTransfer : public testing::Test {
protected:
    struct Frame {
        std::string topic;
        Part part;
        std::string data;
    };

    FileTransfer() { restart_receiver(); }

    void restart_receiver() {
        topic_ += "'";
        receiver_.emplace(disk_, topic_, window,
                          [this](const FileResult& result) { reports_.push_back(result); });
        for (End& end : ends_) {
            end.is_asking = false;
        }
    }

    End& send(const std::string& name, const std::string& content, const char* source = "",
              const char* hash = "sha256") {
        const Offer offer{name, content.size(), hash, 0644, source};
        return ends_.emplace_back(ends_.size() + 1, offer, content, now_);
    }

    void step(End& end) {
        const Sender::Step next = end.sender.next(now_);
        if (const auto* part = std::get_if<Part>(&next)) {
            sent_bytes_ += part->data.size();
            queue_.push_back({end.sender.status().topic, *part, std::string(text_of(part->data))});
        } else if (const auto* request = std::get_if<Request>(&next)) {
            end.is_asking = true;
            const auto reply = [this, &end](const Status& status) {
                end.is_asking = false;
                if (loses_answer_(status)) {
                    end.sender.on_no_answer("lost", now_);
                } else {
                    end.sender.on_status(decode_status(encode(status)), now_);
                }
            };
            receiver_->on_request(decode_request(encode(*request)), "west_gw", reply, now_);
        }
    }

    void tick() {
        now_ += 20ms;
        for (End& end : ends_) {
            if (!end.is_dead && !end.is_asking && !is_final(end.state())) {
                step(end);
            }
        }
        if (!queue_.empty() && is_reading_) {
            Frame& frame = queue_.front();
            if (!loses_(frame) && frame.topic == topic_) {
                frame.part.data = bytes_of(frame.data);
                receiver_->on_part(frame.part, now_);
            }
            queue_.pop_front();
        }
        receiver_->advance(now_);
    }

    void run_until(const std::function<bool()>& condition) {
        for (const Time deadline = now_ + 10min; !condition(); tick()) {
            ASSERT_LT(now_, deadline);
        }
    }

    void run_for(Duration time) {
        run_until([this, end = now_ + time] { return now_ >= end; });
    }

    State finish(End& end) {
        run_until([&] { return is_final(end.state()); });
        return end.state();
    }

    /// Returns how much the receiver has.
    std::size_t kill_midway(End& end) {
        run_until([&] { return disk_.partials["f"].size() >= mib; });
        end.is_dead = true;
        run_until([&] { return queue_.empty(); });
        return disk_.partials["f"].size();
    }

    const std::string content_ = noise(3 * mib + 17);
    Time now_{1h};
    MemoryStore disk_;
    std::string topic_ = "t";
    std::optional<Receiver> receiver_;
    std::list<End> ends_;
    std::deque<Frame> queue_;
    std::vector<FileResult> reports_;
    std::uint64_t sent_bytes_ = 0;
    bool is_reading_ = true;
    std::function<bool(Frame&)> loses_ = [](Frame&) { return false; };
    std::function<bool(const Status&)> loses_answer_ = [](const Status&) { return false; };
};

TEST_F(FileTransfer, EachByteIsSentOnce) {
    for (const std::size_t size : {0UL, 1UL, part_bytes - 1, part_bytes, part_bytes + 1, 3 * mib}) {
        sent_bytes_ = 0;
        EXPECT_EQ(finish(send(std::to_string(size), noise(size))), State::stored);
        EXPECT_TRUE(disk_.files.at(std::to_string(size)) == noise(size));
        EXPECT_EQ(sent_bytes_, size);
    }
}

TEST_F(FileTransfer, HolesAreNotSentAndSurviveLosses) {
    const std::string hole(mib + 5, '\0');
    const std::string content = hole + "data" + hole + "more" + hole;
    End& whole = send("whole", content);
    whole.source.has_holes = true;
    EXPECT_EQ(finish(whole), State::stored);
    EXPECT_EQ(sent_bytes_, 8);

    int parts = 0;
    loses_ = [&](Frame&) { return ++parts % 5 == 0; };
    End& lossy = send("lossy", content);
    lossy.source.has_holes = true;
    EXPECT_EQ(finish(lossy), State::stored);
    EXPECT_TRUE(disk_.files.at("whole") == content && disk_.files.at("lossy") == content);
}

TEST_F(FileTransfer, AReceiverThatKnowsNoHolesGetsZeros) {
    End& end = send("f", std::string(10, '\0'));
    end.source.has_holes = true;
    end.sender.on_status({.state = State::receiving, .limit = 10}, now_);
    EXPECT_EQ(std::get<Part>(end.sender.next(now_)).data.size(), 10);
}

TEST_F(FileTransfer, DigestsAreThoseOfTheStandards) {
    finish(send("a", "abc"));
    finish(send("b", "abc", "", "md5"));
    EXPECT_EQ(reports_.at(0).digest,
              "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    EXPECT_EQ(reports_.at(1).digest, "900150983cd24fb0d6963f7d28e17f72");
}

TEST_F(FileTransfer, ACorruptPartFailsTheFileAndLeavesNothing) {
    loses_ = [](Frame& frame) {
        frame.data[0] = static_cast<char>(frame.data[0] + (frame.part.offset == mib ? 1 : 0));
        return false;
    };
    EXPECT_EQ(finish(send("f", content_)), State::failed);
    EXPECT_TRUE(disk_.files.empty());
    EXPECT_TRUE(disk_.partials["f"].empty());
}

TEST_F(FileTransfer, TheLastPartIsSentAgainIfLost) {
    int losses = 0;
    loses_ = [&](Frame& frame) { return frame.data.size() == 17 && losses++ == 0; };
    EXPECT_EQ(finish(send("f", content_)), State::stored);
    EXPECT_EQ(sent_bytes_, content_.size() + 17);
}

TEST_F(FileTransfer, SurvivesLostPartsLostAnswersAndRestarts) {
    for (unsigned seed = 0; seed < 30; ++seed) {
        std::mt19937 random(seed);
        loses_ = [&](Frame&) { return random() % 8 == 0; };
        loses_answer_ = [&](const Status&) { return random() % 5 == 0; };
        const std::string content = noise(random() % (3 * mib), seed);
        const End& end = send("f", content);
        run_until([&] {
            if (random() % 100 == 0) {
                restart_receiver();
            }
            return is_final(end.state());
        });
        EXPECT_NE(end.state(), State::failed) << seed;
        EXPECT_TRUE(disk_.files.at("f") == content) << seed;
        disk_.files.clear();
    }
}

TEST_F(FileTransfer, ALostResultIsGivenAgainAndReportedOnce) {
    int results = 0;
    loses_answer_ = [&](const Status& status) { return is_final(status.state) && results++ == 0; };
    EXPECT_EQ(finish(send("f", "abc")), State::stored);
    EXPECT_EQ(results, 2);
    EXPECT_EQ(reports_.size(), 1);
}

TEST_F(FileTransfer, TheSameSourceResumesAtOnce) {
    End& first = send("f", content_, "inode");
    const std::size_t kept = kill_midway(first);
    const Time killed_at = now_;
    End& second = send("f", content_, "inode");
    EXPECT_EQ(finish(second), State::stored);
    EXPECT_LT(now_ - killed_at, Receiver::silence_max / 2);
    EXPECT_EQ(second.sender.result().resumed_at, kept);
    EXPECT_EQ(sent_bytes_, content_.size());
    EXPECT_TRUE(disk_.files.at("f") == content_);
    first.is_dead = false;
    EXPECT_EQ(finish(first), State::failed);
}

TEST_F(FileTransfer, AnotherSourceWaitsForTheSilenceAndStartsOver) {
    kill_midway(send("f", content_, "one"));
    End& second = send("f", noise(2 * mib, 2), "two");
    run_for(Receiver::silence_max / 2);
    EXPECT_EQ(second.state(), State::queued);
    EXPECT_EQ(finish(second), State::stored);
    EXPECT_EQ(second.sender.result().resumed_at, 0);
    EXPECT_TRUE(disk_.files.at("f") == second.bytes);
}

TEST_F(FileTransfer, APartialFileIsUsedOnlyIfTheFileBeginsWithIt) {
    const std::map<std::string, std::size_t> resume_points = {{content_.substr(0, 5), 5},
                                                              {content_, content_.size()},
                                                              {content_ + "x", 0},
                                                              {noise(content_.size(), 2), 0}};
    for (const auto& [partial, resume_point] : resume_points) {
        disk_.files.clear();
        disk_.partials["f"] = partial;
        sent_bytes_ = 0;
        End& end = send("f", content_);
        EXPECT_EQ(finish(end), State::stored);
        EXPECT_EQ(sent_bytes_, content_.size() - resume_point);
        EXPECT_EQ(end.sender.result().resumed_at, resume_point);
        EXPECT_TRUE(disk_.files.at("f") == content_);
    }
}

TEST_F(FileTransfer, AFileThatIsThereSucceedsOnlyIfItIsTheSame) {
    disk_.files["f"] = content_;
    EXPECT_EQ(finish(send("f", content_)), State::present);
    EXPECT_EQ(finish(send("f", noise(content_.size(), 2))), State::failed);
    EXPECT_EQ(sent_bytes_, 0);
}

TEST_F(FileTransfer, SendersTogetherKeepToTheWindow) {
    is_reading_ = false;
    for (std::size_t i = 0; i < Receiver::transfers_max + 2; ++i) {
        send(std::to_string(i), noise(window, i));
        run_for(100ms);
    }
    EXPECT_EQ(sent_bytes_, window);
    EXPECT_EQ(ends_.back().state(), State::queued);
    is_reading_ = true;
    for (End& end : ends_) {
        EXPECT_EQ(finish(end), State::stored);
    }
}

TEST_F(FileTransfer, ADeadSenderHoldsUpNoOther) {
    End& dead = send("dead", content_);
    tick();
    dead.is_dead = true;
    EXPECT_EQ(finish(send("f", content_)), State::stored);
    EXPECT_EQ(receiver_->progress().name, "dead");
}

TEST_F(FileTransfer, ADiskThatHangsIsNotTakenForSilentSenders) {
    End& end = send("f", content_);
    run_for(100ms);
    now_ += 2 * Receiver::silence_max;
    receiver_->advance(now_);
    EXPECT_TRUE(reports_.empty());
    EXPECT_EQ(finish(end), State::stored);
}

TEST_F(FileTransfer, BothEndsLearnOfAFullDisk) {
    disk_.room = mib;
    End& end = send("f", content_);
    EXPECT_EQ(finish(end), State::failed);
    EXPECT_EQ(end.sender.result().reason, "full");
    EXPECT_EQ(reports_.at(0).reason, "full");
}

TEST_F(FileTransfer, APartBeyondTheLimitIsNotWritten) {
    const End& end = send("f", "abc");
    tick();
    std::uint64_t stream = end.sender.status().stream; // Each refusal begins the next.
    receiver_->on_part({stream++, 0, bytes_of("abcd")}, now_);
    receiver_->on_part({stream++, 0, bytes_of("a"), 3}, now_);
    receiver_->on_part({stream++, 0, bytes_of("a"), UINT64_MAX}, now_);
    EXPECT_EQ(disk_.partials["f"], "");
    receiver_->on_part({stream, 0, bytes_of("a"), 2}, now_);
    EXPECT_EQ(disk_.partials["f"].size(), 3);
}

TEST_F(FileTransfer, TheSenderGivesUpIfNoPartArrives) {
    loses_ = [](Frame&) { return true; };
    End& end = send("f", content_);
    run_for(29s);
    EXPECT_THROW(finish(end), Error);
}

TEST_F(FileTransfer, TheSenderGivesUpIfNoAnswerArrives) {
    loses_answer_ = [](const Status&) { return true; };
    End& end = send("f", content_);
    run_for(29s);
    EXPECT_THROW(finish(end), Error);
}

TEST_F(FileTransfer, TheSenderBelievesNoAnswerThatCannotBeTrue) {
    Sender& sender = send("f", "abc").sender;
    EXPECT_THROW(sender.on_status({.state = State::stored}, now_), Error);
    EXPECT_THROW(sender.on_status({.state = State::receiving, .limit = 4}, now_), Error);
}

TEST(FileProtocol, LaterMembersAreIgnoredAndBadOnesRefused) {
    EXPECT_EQ(decode_request(R"({"version":1,"name_hex":"ff0a","new":[1]})").offer.name, "\xff\n");
    for (const char* bad :
         {"", "[]", "{}", R"({"version":2})", R"({"version":1,"size":-1})",
          R"({"version":1,"size":1e30})", R"({"version":1,"size":9223372036854775808})",
          R"({"version":1,"name_hex":"f"})", R"({"version":1,"hash":5})"}) {
        EXPECT_THROW(decode_request(bad), std::runtime_error) << bad;
    }
    EXPECT_THROW(decode_status(R"({"version":1,"state":"new"})"), std::runtime_error);
}

TEST(FileProgress, FitsTheTerminalAndCannotSteerIt) {
    using cli::progress_line;
    EXPECT_EQ(progress_line("a\x1b", 250'000'000, 1'000'000'000, 10e6, 80),
              " 25% [#####---------------] 250.0 MB  10.0 MB/s 00:01:15  a\\x1b");
    EXPECT_EQ(progress_line("日本語", 0, 0, 0, 64),
              "100% [####################]     0 B      0 B /s --:--:--  日本");
    EXPECT_EQ(progress_line("name", 1, 2, 1, 5), " 50%");
}

} // namespace
} // namespace trunkline::client::file
