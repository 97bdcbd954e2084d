#include "base/time.hh"
#include "tests/unit/client/scripted_gateway.hh"
#include "wire/frame.hh"

#include <sys/wait.h>

#include <fstream>

namespace trunkline::client {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Outcome {
    int status;
    std::string out;
    std::string err;
};

/// Runs a shell script in the authority's folder, in which `$tl` is `trunkline` with the flags
/// that reach the scripted gateway.
class CommandLine : public ScriptedGateway {
protected:
    Outcome run(const std::string& script) const {
        const std::string flags = GetParam() == Transport::local
                                      ? "--socket gateway.sock"
                                      : "--tls-ca ca.pem --tls-cert east_app.pem "
                                        "--tls-key east_app.key --connect " +
                                            options.address;
        const std::string command = "cd '" + authority.dir() +
                                    "' && ln -sf \"$TRUNKLINE\" trunkline && tl='./trunkline " +
                                    flags + "' && { " + script + "; } >out 2>err </dev/null";
        const int status = std::system(command.c_str());
        return {WEXITSTATUS(status), contents_of("out"), contents_of("err")};
    }

    std::string contents_of(const std::string& name) const {
        return (std::ostringstream() << std::ifstream(authority.path(name)).rdbuf()).str();
    }

    std::vector<std::string> bodies_from(const std::string& script, int status = 0) {
        std::vector<std::string> bodies;
        play([&] {
            const auto peer = admit();
            Request request = peer->next();
            for (; request.header.kind == RecordKind::publish; request = peer->next()) {
                bodies.emplace_back(text_of(wire::Frame::parse(bytes_of(request.body))->body()));
            }
            peer->send(RecordKind::done, request.header.id);
        });
        EXPECT_EQ(run(script).status, status) << contents_of("err");
        finish();
        return bodies;
    }

    void play_deliveries(const std::string& frames) {
        play([this, frames] {
            const auto peer = admit();
            peer->send(RecordKind::deliver, peer->confirm(RecordKind::subscribe), frames);
            peer->await_close();
        });
    }
};

TEST_P(CommandLine, PubCutsItsInputIntoFrames) {
    EXPECT_THAT(bodies_from(R"(printf 'a\n\nb\r\nc' | $tl pub)"), ElementsAre("a", "", "b\r", "c"));
    EXPECT_THAT(bodies_from("printf abcde | $tl pub --chunk 2"), ElementsAre("ab", "cd", "e"));
    EXPECT_THAT(bodies_from("seq 2 | $tl pub --whole"), ElementsAre("1\n2\n"));
    EXPECT_THAT(bodies_from("$tl pub --whole"), ElementsAre(""));
    const std::vector<std::string> lines = bodies_from("seq 100000 | $tl pub");
    ASSERT_EQ(lines.size(), 100000U);
    EXPECT_EQ(lines[77776], "77777");
    EXPECT_THAT(bodies_from("(echo a; cat /dev/zero) | $tl pub", 1), ElementsAre("a"));
    EXPECT_THAT(contents_of("err"), HasSubstr("a line is over the limit of 64 MiB"));
}

TEST_P(CommandLine, PubSendsALineAtOnceAndFailsWithItsFlush) {
    play([&] {
        const auto peer = admit();
        peer->expect(RecordKind::publish);
        std::ofstream(authority.path("go")) << "\n";
        peer->expect(RecordKind::publish);
        peer->send(RecordKind::error, peer->expect(RecordKind::flush).header.id, "w_gw is gone");
    });
    const Outcome outcome = run("mkfifo go; (printf 'a\\nb'; cat go) | $tl pub");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.err, "trunkline: w_gw is gone\n");
}

TEST_P(CommandLine, SubShowsWhatPubSent) {
    std::string frame;
    play([&] {
        const auto peer = admit();
        frame = peer->expect(RecordKind::publish).body;
        peer->confirm(RecordKind::flush);
    });
    run("echo hi | $tl pub --key a --priority 09 --property n:int=-5 --property s=a=b news");
    finish();
    const std::string frames = frame + frame_of("\xff");

    play_deliveries(frames);
    const Outcome plain = run("$tl sub news --count 2");
    EXPECT_EQ(std::tie(plain.status, plain.out, plain.err),
              std::tuple(0, "hi\n\xff", "subscribed to news\n"));
    play_deliveries(frames);
    EXPECT_EQ(run("$tl sub news --raw --bytes 2").out, "hi");
    play_deliveries(frames);
    EXPECT_EQ(run("$tl sub news --json --count 2").out,
              R"({"type":"frame","topic":"news","key_hash":97,"priority":9,)"
              R"("properties":{"n":-5,"s":"a=b"},"text":"hi"})"
              "\n"
              R"({"type":"frame","topic":"news","key_hash":0,"priority":4,)"
              R"("properties":{},"base64":"/w=="})"
              "\n");
}

TEST_P(CommandLine, TraceAndAdvertsReachTheGateway) {
    play([&] {
        auto peer = admit();
        const Request frame = peer->expect(RecordKind::publish);
        EXPECT_TRUE(wire::Frame::parse(bytes_of(frame.body))->is_traced());
        peer->confirm(RecordKind::flush);
        peer = admit();
        const wire::RecordHeader request = peer->expect(RecordKind::subscribe).header;
        EXPECT_EQ(request.flags, wire::with_adverts);
        peer->send(RecordKind::done, request.id);
        peer->send(RecordKind::deliver, request.id, frame_of("x"));
        admit()->await_close();
    });
    EXPECT_EQ(run("echo hi | $tl pub --trace").status, 0);
    EXPECT_EQ(run("$tl sub --adverts --count 1").out, "x");
    EXPECT_EQ(run("$tl sub news --adverts").status, 2);
}

TEST_P(CommandLine, SubFailsIfItMissedFrames) {
    play([&] {
        const auto peer = admit();
        const std::uint32_t id = peer->confirm(RecordKind::subscribe);
        peer->send(RecordKind::gap, id,
                   text_of(object_bytes(wire::GapNotice{3, wire::GapCause::too_slow})));
        peer->send(RecordKind::deliver, id, frame_of("x"));
    });
    const Outcome gap = run("$tl sub --drop --count 1");
    EXPECT_EQ(gap.status, 1);
    EXPECT_THAT(gap.err, HasSubstr("gap: missed 3 frames (too_slow)"));
    play_deliveries("");
    EXPECT_EQ(run("$tl sub --count 1 --timeout-ms 1").status, 1);
    play_deliveries("");
    EXPECT_EQ(run("$tl sub --timeout-ms 1").status, 0);
}

TEST_P(CommandLine, SubEndsQuietlyAtASignalOrAClosedPipe) {
    play_deliveries(frame_of("x"));
    EXPECT_EQ(run("mkfifo a; $tl sub >a & head -c1 a; kill $!; wait $!").status, 0);
    play_deliveries(frame_of(std::string(2 * mib, 'x')));
    const Outcome closed = run("mkfifo b; $tl sub >b & head -c1 b; wait $!");
    EXPECT_EQ(std::tie(closed.status, closed.err), std::tuple(0, "subscribed to global.event\n"));
    play_deliveries(frame_of(std::string(2 * mib, 'x')));
    const char* stalled = "mkfifo c; $tl sub >c & exec 3<c; head -c1 <&3; kill $!; wait $!";
    EXPECT_EQ(run(stalled).status, 0);
}

TEST_P(CommandLine, StatusEscapesWhatOthersNamed) {
    const std::string json = R"({"node":"east_gw","dpdk":null,"links":[{"peer":"w\u001b[2J",)"
                             R"("lanes":[{}],"lanes_wanted":4,"transport_note":"no UDP"}]})";
    const auto answer = [this, json] { admit_control()->answer(RecordKind::status, json); };
    play(answer);
    EXPECT_EQ(run("$tl status --json").out, json + "\n");
    play(answer);
    EXPECT_THAT(run("$tl status").out,
                testing::AllOf(HasSubstr(" 1/4 "), HasSubstr("w\\x1b[2J: not on dpdk: no UDP")));
}

TEST_P(CommandLine, ReportsNeedNoOptionalService) {
    const auto output_of = [this](const char* verb, int answers = 1) {
        play([&] {
            const auto peer = admit_control();
            for (int i = 0; i < answers; ++i) {
                peer->answer(RecordKind::status, R"({"node":"east_gw"})");
            }
        });
        const Outcome outcome = run(std::string("$tl ") + verb);
        finish();
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return outcome.out;
    };
    EXPECT_THAT(output_of("status"),
                testing::Not(testing::ContainsRegex("Tunnels|[Ff]eeds|ActiveMQ")));
    EXPECT_THAT(output_of("top --count 1 --interval-ms 10", 2), HasSubstr("east_gw"));
    EXPECT_EQ(output_of("tunnel list"), "Tunnels: none\n");
    EXPECT_EQ(output_of("tunnel list --json"), "{\"tunnels\":[]}\n");
}

TEST_P(CommandLine, StatusShowsInferredLinks) {
    play([&] {
        admit_control()->answer(RecordKind::status,
                                R"({"links":[{"peer":"w","state":"trial","inferred":true,)"
                                R"("loss":0.003}]})");
    });
    EXPECT_THAT(run("$tl status").out,
                HasSubstr("  peer  state  address  dialled  inferred  transport  lanes  rtt_ms  "
                          "loss   bytes_sent  bytes_received\n"
                          "  w     trial  -        -        yes       -          0/-    -       "
                          "0.30%  -           -\n"));
}

TEST_P(CommandLine, RoutesShowsPathsAndEdges) {
    const std::string json =
        R"({"observer":"e","nodes":[{},{},{}],"routes":[{"from":"e","to":"w","choice":"computed",)"
        R"("directRtt":50.0,"viaGRtt":-1,"path":["n\n","w"],"rtt":12.5,"probedRtt":-1.0}],)"
        R"("edges":[{"from":"e","to":"w","rtt":50.0,"cost":-1,"conns":4,"loss":0.02,"up":true,)"
        R"("inferred":false,"backup":true,"noTransit":false}]})";
    play([&] {
        for (const char* answer : {json.c_str(), json.c_str(), "{}", "[]"}) {
            admit_control()->answer(RecordKind::routes, answer);
        }
    });
    EXPECT_EQ(run("$tl routes --json").out, json + "\n");
    EXPECT_EQ(run("$tl routes").out, R"(e: 3 nodes, times in ms

Routes:
  to  choice    rtt    probedRtt  directRtt  viaGRtt  path
  w   computed  12.50  -          50.00      -        n\x0a > w

Spares:
  to  spareState  winner  rtt  copiesSent  copiesArrived  copiesWon  path
  w   -           -       -    -           -              -          no disjoint spare

Edges:
  from  to  up   rtt    loss   cost  conns  inferred  backup  noTransit  metered
  e     w   yes  50.00  2.00%  -     4      no        yes     no         -
)");
    EXPECT_THAT(run("$tl routes").out, HasSubstr("Routes: none\n\nSpares: none\n\nEdges: none\n"));
    EXPECT_EQ(run("$tl routes").status, 1);
    finish();
}

std::string echo_of(int rtt_ms, const std::string& hops = R"("w")") {
    return R"({"rtt_ms":)" + std::to_string(rtt_ms) + R"(.5,"hops":[)" + hops + "]}";
}

TEST_P(CommandLine, PingReportsNearestRanksAndTheLastPath) {
    play([&] {
        const auto peer = admit_control();
        for (int rtt_ms = 200; rtt_ms > 1; --rtt_ms) {
            peer->answer(RecordKind::ping, echo_of(rtt_ms));
        }
        peer->answer(RecordKind::ping, echo_of(1, R"("n","w")"));
        peer->refuse(RecordKind::ping, "no answer from w", wire::Fault::unreachable);
    });
    const Outcome outcome = run("$tl ping w --count 201 --interval-ms 0 --json");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out,
              R"({"sent":201,"received":200,"p50_ms":100.5,"p99_ms":198.5,"hops":["n","w"]})"
              "\n");
}

TEST_P(CommandLine, PingKeepsItsPaceThroughLosses) {
    play([&] {
        auto peer = admit_control();
        peer->answer(RecordKind::ping, echo_of(7, R"("n\u001b","w")"));
        peer->refuse(RecordKind::ping, "w is unreachable", wire::Fault::unreachable);
        peer->expect(RecordKind::ping);
        peer.reset();
        admit_control()->answer(RecordKind::ping, echo_of(3));
    });
    const Time start = Clock::now();
    const Outcome outcome = run("$tl ping w --interval-ms 30");
    EXPECT_GE(Clock::now() - start, Timeout(90));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out, "7.50 ms  n\\x1b > w\n"
                           "3.50 ms  w\n"
                           "w: 4 sent, 2 received, p50 3.50 ms, p99 7.50 ms\n");
    EXPECT_THAT(outcome.err, testing::StartsWith("lost: w is unreachable\nlost: cannot ping w"));
}

TEST_P(CommandLine, PingFailsWithoutAReply) {
    play([&] {
        admit_control()->refuse(RecordKind::ping, "no answer from w", wire::Fault::unreachable);
        admit_control()->refuse(RecordKind::ping, "no such node: w", wire::Fault::no_such_node);
        admit_control()->answer(RecordKind::ping, "{}");
    });
    const Outcome lost = run("$tl ping w --count 1 --json");
    EXPECT_EQ(lost.status, 1);
    EXPECT_EQ(lost.out, R"({"sent":1,"received":0,"p50_ms":null,"p99_ms":null,"hops":[]})"
                        "\n");
    const Outcome unknown = run("$tl ping w");
    EXPECT_EQ(std::tie(unknown.status, unknown.out, unknown.err),
              std::tuple(1, "", "trunkline: no such node: w\n"));
    EXPECT_THAT(run("$tl ping w").err, HasSubstr("lacks rtt_ms"));
}

TEST_P(CommandLine, PingEndsWithItsSummaryAtASignal) {
    const std::string expected = "2.50 ms  w\nw: 1 sent, 1 received, p50 2.50 ms, p99 2.50 ms\n";
    play([&] {
        const auto peer = admit_control();
        peer->answer(RecordKind::ping, echo_of(2));
        peer->await_close();
    });
    const Outcome pausing = run("mkfifo a; $tl ping w --interval-ms 60000 >a & "
                                "exec 3<a; head -n1 <&3; kill -INT $!; cat <&3; wait $!");
    EXPECT_EQ(std::tie(pausing.status, pausing.out), std::tuple(0, expected));

    play([&] {
        const auto peer = admit_control();
        peer->answer(RecordKind::ping, echo_of(2));
        peer->expect(RecordKind::ping);
        std::ofstream(authority.path("go")).flush();
        peer->await_close();
    });
    const Outcome waiting =
        run("mkfifo go; $tl ping w --interval-ms 0 & cat go; kill -INT $!; wait $!");
    EXPECT_EQ(std::tie(waiting.status, waiting.out), std::tuple(0, expected));
}

TEST_P(CommandLine, WrongUsageAndFailureHaveTheirOwnStatus) {
    for (const char* arguments :
         {"", "fly", "pub a b", "pub 'a.*'", "pub --chunk 0", "pub --chunk 1 --whole",
          "pub --property n:byte=128", "pub --property n", "sub --count -1", "ping", "ping ''",
          "ping a --count 0", "ping a --interval-ms -1", "cert",
          "cert issue . --region a_b --agent c"}) {
        EXPECT_EQ(run(std::string("$tl ") + arguments).status, 2) << arguments;
    }
    EXPECT_EQ(run("$tl cert init new && $tl cert issue new --region a --agent b --gateway").status,
              0);
    EXPECT_EQ(run("$tl cert init new").status, 1);
    stop_listening();
    EXPECT_EQ(run("$tl status").status, 1);
}

INSTANTIATE_TEST_SUITE_P(Over, CommandLine, testing::Values(Transport::local, Transport::tls));

} // namespace
} // namespace trunkline::client
