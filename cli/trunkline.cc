// The flags of `trunkline`. Only this file includes CLI11, which is slow to compile.

#include "base/os/standard_streams.hh"
#include "base/text/decimal.hh"
#include "cli/output/output.hh"
#include "cli/verbs/verbs.hh"
#include "wire/client_protocol.hh"
#include "wire/wildcard.hh"

#include <CLI/CLI.hpp>

namespace trunkline::cli {
namespace {

constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

/// CLI11 alone would read 010 as eight, and a number that is too large as the largest.
CLI::Validator whole_number(std::int64_t least, std::int64_t most = no_limit) {
    const auto check = [=](std::string& text) -> std::string {
        const auto number = parse_decimal<std::int64_t>(text);
        if (!number || *number < least || *number > most) {
            const std::string top = most == no_limit ? "2^63 - 1" : std::to_string(most);
            return text + " is not a whole number from " + std::to_string(least) + " to " + top;
        }
        text = std::to_string(*number);
        return {};
    };
    return {check, ""};
}

/// `Target` is a number or a duration. The help shows its default, unless that is no limit.
template <typename Target>
CLI::Option* add_number(CLI::App& verb, const char* name, Target& target, const char* help,
                        std::int64_t least, std::int64_t most = no_limit) {
    const std::int64_t preset = target / Target(1);
    return verb
        .add_option_function<std::int64_t>(
            name, [&](std::int64_t number) { target = Target(number); }, help)
        ->transform(whole_number(least, most))
        ->type_name("N")
        ->default_str(preset != 0 && preset != no_limit ? std::to_string(preset) : "");
}

std::string not_empty(const std::string& text) {
    return text.empty() ? "cannot be empty" : "";
}

CLI::Option* add_topic(CLI::App& verb, std::string& topic,
                       std::string_view (*error_in)(std::string_view)) {
    topic = wire::global_topic;
    return verb
        .add_option("TOPIC", topic, "The topic or queue; global.event.K is shard K of global.event")
        ->capture_default_str()
        ->check([error_in](const std::string& name) {
            return std::string(error_in(wire::name_of(wire::Kind::topic, name).view()));
        });
}

class CommandLine {
public:
    CommandLine() {
        app_.set_version_flag("--version", "trunkline " TRUNKLINE_VERSION);
        app_.fallthrough(); // So that the flags below may follow the verb too.
        app_.require_subcommand(0, 1);
        add_gateway_flags();
        add_cert();
        add_pub();
        add_sub();
        add_explain();
        add_file();
        add_selector();
        add_query();
        add_store();
        add_report(*app_.add_subcommand("status", "Show workers, links and subscriptions"), status);
        add_report(*app_.add_subcommand("routes", "Show the routes and the mesh's edges"), routes);
        add_top();
        add_report(
            *app_.add_subcommand("reload", "Have the gateway read its file and certificates again"),
            reload);
        add_ping();
        add_rpc();
        add_serve();
        add_tunnel();
        add_host_verbs();
    }

    int run(int argc, char** argv) {
        try {
            app_.parse(argc, argv);
        } catch (const CLI::Success& request) {
            return app_.exit(request);
        } catch (const CLI::ParseError& error) {
            throw std::invalid_argument(std::string(error.what()) + " (try --help)");
        }
        if (app_.get_subcommands().empty()) {
            std::cerr << app_.help();
            return exit_usage;
        }
        return exit_status_;
    }

private:
    void add_gateway_flags() {
        auto* socket =
            app_.add_option("--socket", gateway_.socket_path, "The gateway's local socket");
        socket->type_name("PATH")->check(not_empty);
        auto* connect = app_.add_option("--connect", gateway_.address, "Use TCP and mutual TLS");
        connect->type_name("HOST:PORT")->check(not_empty)->excludes(socket);
        for (CLI::Option* file :
             {app_.add_option("--tls-ca", gateway_.tls_ca, "The CA to trust"),
              app_.add_option("--tls-cert", gateway_.tls_cert, "This client's certificate"),
              app_.add_option("--tls-key", gateway_.tls_key, "Its key")}) {
            connect->needs(file->type_name("FILE"));
        }
        app_.add_option("--tls-crl", gateway_.tls_crl, "Refuse gateways that this list revokes")
            ->type_name("FILE")
            ->check(not_empty);
        app_.add_option("--fallback", gateway_.fallbacks, "Another gateway to move to; repeatable")
            ->type_name("PATH|HOST:PORT")
            ->allow_extra_args(false)
            ->check(not_empty);
        add_number(app_, "--reconnect-ms", gateway_.reconnect_timeout,
                   "How long to try to get a lost connection back", 0);
    }

    void add_cert() {
        CLI::App& cert =
            *app_.add_subcommand("cert", "Make and revoke certificates")->require_subcommand(1);

        CLI::App& init = *cert.add_subcommand("init", "Create a CA: DIR/ca.pem and DIR/ca.key");
        init.add_option("DIR", dir_, "The CA's folder")->required();
        add_number(init, "--days", authority_days_, "How long it is valid", 1, tls::days_max);
        init.callback([this] { cert_init(dir_, authority_days_); });

        CLI::App& issue = *cert.add_subcommand("issue", "Write DIR/REGION_AGENT.pem and .key");
        tls::Identity& identity = request_.identity;
        identity.tenant = tls::default_tenant;
        issue.add_option("DIR", dir_, "The CA's folder")->required();
        issue.add_option("--region", identity.region, "The holder's region")->required();
        issue.add_option("--agent", identity.agent, "Its name in that region")->required();
        issue.add_option("--tenant", identity.tenant, "Its tenant")->capture_default_str();
        issue.add_flag("--gateway", identity.is_gateway, "It may form links and serve clients");
        issue
            .add_option("--host", request_.hosts, "A gateway's DNS name or IP address; repeatable")
            ->allow_extra_args(false);
        add_number(issue, "--days", request_.days, "How long it is valid", 1, tls::days_max);
        issue.add_flag("--force", request_.force, "Replace this node's certificate and key");
        issue.callback([this] { cert_issue(dir_, request_); });

        CLI::App& revoke = *cert.add_subcommand("revoke", "Add certificates to DIR/crl.pem");
        revoke.add_option("DIR", dir_, "The CA's folder")->required();
        revoke.add_option("CERT", revoke_.files, "Their files; with none, the list is renewed");
        auto* region = revoke.add_option("--region", revoke_.node.region, "The holder's region");
        auto* agent = revoke.add_option("--agent", revoke_.node.agent, "For DIR/REGION_AGENT.pem");
        region->needs(agent->needs(region)->check(not_empty));
        add_number(revoke, "--days", revoke_.days, "When the list is due again", 1, tls::days_max);
        revoke.callback([this] { cert_revoke(dir_, revoke_); });
    }

    void add_pub() {
        CLI::App& verb =
            *app_.add_subcommand("pub", "Publish standard input, a text frame per line");
        auto* topic = add_topic(verb, pub_.topic, wire::name_error);
        auto* chunk =
            add_number(verb, "--chunk", pub_.chunk_bytes, "Binary frames of up to N bytes instead",
                       1, client::body_bytes_max);
        verb.add_flag("--whole", pub_.whole, "One binary frame instead")->excludes(chunk);
        verb.add_option_function<std::string>(
            "--key", [this](const std::string& key) { pub_.key = key; }, "The shard key");
        verb.add_option("--property", pub_.properties,
                        "Repeatable. Types: string (default), bool, byte, short, int, long, float, "
                        "double")
            ->type_name("NAME[:TYPE]=VALUE")
            ->allow_extra_args(false);
        add_number(verb, "--priority", pub_.options.priority, "0 to 9", 0, 9);
        add_number(verb, "--ttl-ms", pub_.options.time_to_live, "Time to live; 0 is no limit", 0);
        verb.add_flag("--trace", pub_.options.trace, "Record the gateways that each frame passes");
        auto* telemetry = verb.add_flag("--telemetry", pub_.options.telemetry,
                                        "Go ahead of other frames, and shed rather than wait");
        verb.add_flag("--stored", pub_.is_stored_enough,
                      "Succeed once frames for a gateway that is away are on disk")
            ->excludes(telemetry);
        auto* queue = verb.add_flag("--queue", pub_.is_for_queue,
                                    "To a queue, whose consumers share the frames")
                          ->needs(topic)
                          ->excludes(telemetry);
        verb.add_flag("--transient", pub_.options.transient,
                      "The queue keeps them in memory, not on disk")
            ->needs(queue);
        verb.add_flag("--retain", pub_.options.retain, "Keep the last as the topic's value")
            ->excludes(queue);
        verb.add_flag("--transaction", pub_.is_transaction,
                      "Publish all of the input or none of it")
            ->excludes(telemetry);
        auto* request = verb.add_flag("--request", pub_.is_request,
                                      "Wait for a reply to each frame, and print it");
        add_number(verb, "--timeout-ms", pub_.reply_timeout, "For each reply", 1)->needs(request);
        verb.add_flag("--reply", pub_.is_reply, "TOPIC is the JMSReplyTo of a request")
            ->needs(topic)
            ->excludes(queue);
        verb.callback([this] { pub(gateway_, pub_); });
    }

    void add_sub() {
        CLI::App& verb = *app_.add_subcommand("sub", "Write a topic's frames to standard output");
        auto* topic = add_topic(verb, sub_.topic, wire::wildcard_error);
        auto* raw = verb.add_flag("--raw", sub_.raw, "Add no newline to text frames");
        verb.add_flag("--json", sub_.as_json, "One object per frame or gap")->excludes(raw);
        auto* drop = verb.add_flag("--drop", sub_.drop,
                                   "When behind, miss frames rather than slow publishers");
        auto* adverts = verb.add_flag("--adverts", sub_.options.adverts,
                                      "Route advertisements too; global.event only");
        auto* durable = verb.add_option("--durable", sub_.durable_name,
                                        "The gateway keeps its frames while nobody reads")
                            ->type_name("NAME")
                            ->check(not_empty)
                            ->excludes(drop)
                            ->excludes(adverts);
        verb.add_option("--selector", sub_.options.selector, "Only frames whose properties match")
            ->type_name("EXPR");
        auto* grep =
            verb.add_option("--grep", sub_.options.pattern, "Only frames whose body holds a match")
                ->type_name("REGEX");
        auto* retained =
            verb.add_flag("--retained", sub_.options.retained, "Each topic's last value first")
                ->excludes(grep);
        auto* queue = verb.add_flag("--queue", sub_.is_of_queue, "Take frames from a queue")
                          ->needs(topic)
                          ->excludes(drop, adverts, durable, grep, retained);
        auto* browse =
            verb.add_flag("--browse", sub_.browses, "Show what the queue holds, and take nothing")
                ->needs(queue);
        verb.add_flag("--exclusive", sub_.queue.exclusive,
                      "No other consumer gets frames meanwhile")
            ->needs(queue)
            ->excludes(browse);
        add_number(verb, "--prefetch", sub_.queue.prefetch, "Frames that it may hold unwritten", 1,
                   wire::prefetch_max)
            ->needs(queue);
        add_number(verb, "--count", sub_.count, "Stop after N frames", 1);
        add_number(verb, "--bytes", sub_.bytes, "Stop once bodies add up to N bytes", 1);
        add_number(verb, "--timeout-ms", sub_.silence_max, "Stop after this much silence", 1);
        verb.callback([this] {
            if (!sub_.durable_name.empty() || (sub_.is_of_queue && !sub_.browses)) {
                reconnect_by_default_for(client::forever);
            }
            exit_status_ = sub(gateway_, sub_);
        });
    }

    void add_explain() {
        CLI::App& verb =
            *app_.add_subcommand("explain", "Show who would get a frame, and why others would not");
        auto* topic = add_topic(verb, explain_.topic, wire::name_error);
        verb.add_option("--property", explain_.properties, "Repeatable, with the types of pub")
            ->type_name("NAME[:TYPE]=VALUE")
            ->allow_extra_args(false);
        verb.add_flag("--untyped", explain_.is_untyped, "Strings have no type, as STOMP's headers");
        verb.add_option_function<std::string>(
            "--key", [this](const std::string& key) { explain_.key = key; }, "The shard key");
        verb.add_option("--body", explain_.body, "For body patterns; - is standard input");
        add_number(verb, "--priority", explain_.options.priority, "0 to 9", 0, 9);
        add_number(verb, "--ttl-ms", explain_.options.time_to_live, "Time to live; 0 is no limit",
                   0);
        auto* telemetry =
            verb.add_flag("--telemetry", explain_.options.telemetry, "The frame is telemetry");
        auto* queue = verb.add_flag("--queue", explain_.is_for_queue, "It is for a queue")
                          ->needs(topic)
                          ->excludes(telemetry);
        verb.add_flag("--transient", explain_.options.transient, "It is not persistent")
            ->needs(queue);
        verb.add_option("--node", explain_.node,
                        "It is published at another gateway: REGION_AGENT");
        verb.add_flag("--json", explain_.as_json, "Print the gateway's JSON");
        verb.callback([this] { explain(gateway_, explain_); });
    }

    void add_file() {
        constexpr std::int64_t year_ms = 365 * 86'400'000LL;
        CLI::App& verb = *app_.add_subcommand("file", "Transfer files")->require_subcommand(1);

        CLI::App& send = *verb.add_subcommand("send", "Send files and folders, or resume that");
        send.add_option("FILE", send_.paths,
                        "Each arrives under its base name; - is standard input")
            ->required();
        send.add_option("--to", send_.to, "The receiver's region, or its id: REGION_NAME")
            ->required()
            ->check(not_empty);
        send.add_option("--name", send_.name, "The name for a single FILE to arrive under");
        send.add_option("--hash", send_.options.hash, "What the receiver checks")
            ->check(CLI::IsMember({"sha256", "md5"}))
            ->capture_default_str();
        add_number(send, "--wait-ms", send_.options.start_timeout, "For the receiver to start", 0,
                   year_ms);
        add_number(send, "--timeout-ms", send_.options.timeout,
                   "Give up after this long without progress", 1, year_ms);
        send.add_flag("--json", send_.as_json, "One object per file");
        send.callback([this] {
            reconnect_by_default_for(send_.options.timeout);
            exit_status_ = file_send(gateway_, send_);
        });

        CLI::App& receive = *verb.add_subcommand("receive", "Store the files that are sent here");
        receive.add_option("DIR", receive_.dir, "The folder")
            ->capture_default_str()
            ->check(not_empty);
        receive.add_option("--as", receive_.name,
                           "Its name in the region; by default files, or the certificate's");
        receive.add_flag("--overwrite", receive_.options.overwrite,
                         "Replace files of the same name");
        add_number(receive, "--count", receive_.options.count, "Stop after N files", 1);
        add_number(receive, "--window-mib", receive_.window_mib,
                   "How far senders may be ahead of the disk", 1, 1024);
        receive.add_flag("--json", receive_.as_json, "One object per file");
        receive.callback([this] {
            reconnect_by_default_for(client::forever);
            exit_status_ = file_receive(gateway_, receive_);
        });
    }

    void reconnect_by_default_for(client::Timeout timeout) {
        if (app_.count("--reconnect-ms") == 0) {
            gateway_.reconnect_timeout = timeout;
        }
    }

    void add_selector() {
        CLI::App& verb = *app_.add_subcommand("selector", "Try a JMS selector, without a gateway");
        verb.add_option("EXPR", selector_.expression, "The selector")->required();
        verb.add_option("--properties", selector_.properties, "The frame's, as an object")
            ->type_name("JSON");
        add_number(verb, "--priority", selector_.priority, "0 to 9", 0, 9);
        verb.add_flag("--json", selector_.as_json, "Print one object");
        verb.callback([this] { exit_status_ = try_selector(selector_); });
    }

    void add_query() {
        CLI::App& verb = *app_.add_subcommand("query", "Derive a stream with a windowed query");
        verb.require_subcommand(1);

        CLI::App& add = *verb.add_subcommand("add", "Start a query, and keep it across restarts");
        add.add_option("ID", query_.id, "Its name")->required();
        add.add_option("QUERY", query_.query, "In Siddhi's language; - is standard input")
            ->required();
        add.add_option("--input", query_.input, "Its input's attributes: 'room string, t double'")
            ->required();
        add.add_option("--topic", query_.topic, "Its input's topic; by default global.event");
        add.add_option("--output-topic", query_.output_topic, "Its results'; by default the same");
        add.callback([this] { query_add(gateway_, query_); });

        CLI::App& list = *verb.add_subcommand("list", "Show the queries and their counters");
        list.add_flag("--json", query_.as_json, "Print the gateway's JSON");
        list.callback([this] { query_list(gateway_, query_); });

        CLI::App& remove = *verb.add_subcommand("remove", "Stop a query, and forget it");
        remove.add_option("ID", query_.id, "Its name")->required();
        remove.callback([this] { query_remove(gateway_, query_); });

        for (CLI::App* each : {&add, &list, &remove}) {
            each->add_option("--node", query_.node, "Another gateway: REGION_AGENT");
            each->add_option("--tenant", query_.tenant, "Another tenant, for a superuser");
        }
    }

    void add_store() {
        CLI::App& verb =
            *app_.add_subcommand("store", "See and end what the gateway holds on disk");
        verb.require_subcommand(1);

        CLI::App& list = *verb.add_subcommand("list", "Show what is held, and for whom");
        list.add_flag("--json", store_.as_json, "Print the gateway's JSON");
        list.callback([this] { store_list(gateway_, store_); });

        CLI::App& remove = *verb.add_subcommand("remove", "End a durable subscription");
        remove.add_option("NAME", store_.name, "As the list shows it")->required();
        remove.add_option("--tenant", store_.tenant, "Another tenant, for a superuser");
        remove.callback([this] { store_remove(gateway_, store_); });

        for (CLI::App* each : {&list, &remove}) {
            each->add_option("--node", store_.node, "Another gateway: REGION_AGENT");
        }

        CLI::App& gone = *app_.add_subcommand("forget", "Let go of a gateway that will not return");
        gone.add_option("NODE", store_.name, "Its id: REGION_AGENT")->required()->check(not_empty);
        gone.callback([this] { forget(gateway_, store_.name); });
    }

    CLI::App& add_host_verb(const char* name, const char* summary,
                            void (*act)(const HostArguments&)) {
        CLI::App& verb = *app_.add_subcommand(name, summary);
        verb.add_option("-c,--config", host_.file, "The gateway's INI file")
            ->type_name("FILE")
            ->check(not_empty);
        verb.add_option("-D", host_.defines, "Sets a key, as for trunklined; repeatable")
            ->type_name("KEY=VALUE")
            ->allow_extra_args(false);
        verb.callback([this, act] { act(host_); });
        return verb;
    }

    void add_host_verbs() {
        CLI::App& verb =
            add_host_verb("doctor", "Check this host for a gateway's settings", doctor);
        verb.add_flag("--service", host_.as_service, "Check as the installed service; needs root")
            ->excludes("-c", "-D");
        verb.add_flag("--json", host_.as_json, "Print one object");
        add_host_verb("setup", "Print the commands that set this host up for DPDK", setup)
            .add_flag("--apply", host_.should_apply, "Run them");
    }

    void add_report(CLI::App& verb, void (*report)(const client::Options&, bool as_json)) {
        verb.add_flag("--json", as_json_, "Print the gateway's JSON");
        verb.callback([this, report] { report(gateway_, as_json_); });
    }

    void add_top() {
        CLI::App& verb =
            *app_.add_subcommand("top", "Watch cores, links and the slowest subscribers");
        add_number(verb, "--count", top_.count, "Stop after N frames", 1);
        add_number(verb, "--interval-ms", top_.interval, "From one to the next", 10);
        verb.add_flag("--json", top_.as_json, "One object per frame");
        verb.callback([this] { top(gateway_, top_); });
    }

    void add_ping() {
        CLI::App& verb =
            *app_.add_subcommand("ping", "Time round trips from the gateway to a node");
        verb.add_option("NODE", ping_.node, "Its id: REGION_AGENT")->required()->check(not_empty);
        add_number(verb, "--count", ping_.count, "How many", 1);
        add_number(verb, "--interval-ms", ping_.interval, "From one to the next", 0);
        verb.add_flag("--json", ping_.as_json, "Print only the summary, as one object");
        verb.callback([this] { exit_status_ = ping(gateway_, ping_); });
    }

    void add_rpc() {
        CLI::App& verb = *app_.add_subcommand("rpc", "Call a gateway or an agent");
        verb.add_option("NODE", rpc_.node, "Its id: REGION_AGENT")->required()->check(not_empty);
        verb.add_option("ACTION", rpc_.action,
                        "A gateway has ping, getnetworkstate, listagents and listregions")
            ->required();
        verb.add_option("PAYLOAD", rpc_.payload, "Up to 256 KiB; - is standard input");
        add_number(verb, "--timeout-ms", rpc_.options.timeout, "How long to wait", 1);
        verb.add_option("--tenant", rpc_.options.tenant, "The callee's, for a superuser");
        verb.add_flag("--one-way", rpc_.is_one_way, "Wait only until the callee has it");
        verb.add_flag("--json", rpc_.as_json, "Wrap an answer that is no JSON object in one");
        verb.callback([this] { rpc(gateway_, rpc_); });
    }

    void add_serve() {
        CLI::App& verb = *app_.add_subcommand(
            "serve", "Be an agent that prints each call and echoes its payload");
        verb.add_option("NAME", serve_.name,
                        "Its name in the region; by default the certificate's");
        add_number(verb, "--count", serve_.count, "Stop after N calls", 1);
        verb.callback([this] { serve(gateway_, serve_); });
    }

    void add_tunnel() {
        CLI::App& tunnel =
            *app_.add_subcommand("tunnel", "Lead a local port to a host behind another gateway")
                 ->require_subcommand(1);

        CLI::App& add = *tunnel.add_subcommand("add", "Open a tunnel, and keep it across restarts");
        add.add_option("ID", tunnel_.id, "Its name")->required();
        add.add_option("--listen", tunnel_.listen, "On the gateway's host; loopback by default")
            ->type_name("[IP:]PORT")
            ->required();
        add.add_option("--via", tunnel_.via, "The far gateway")->type_name("NODE")->required();
        add.add_option("--to", tunnel_.to, "A target in that gateway's tunnel_allow")
            ->type_name("HOST:PORT")
            ->required();
        add.callback([this] { tunnel_add(gateway_, tunnel_); });

        CLI::App& list = *tunnel.add_subcommand("list", "Show the tunnels that start or end here");
        list.add_flag("--json", as_json_, "Print one object");
        list.callback([this] { tunnel_list(gateway_, as_json_); });

        CLI::App& remove = *tunnel.add_subcommand("remove", "Close one, and reset its connections");
        remove.add_option("ID", tunnel_.id, "Its name")->required();
        remove.callback([this] { tunnel_remove(gateway_, tunnel_.id); });
    }

    CLI::App app_{"Publish to, subscribe from and inspect a Trunkline gateway.", "trunkline"};
    client::Options gateway_;
    bool as_json_ = false;
    std::string dir_;
    int authority_days_ = tls::authority_days_default;
    tls::CertificateRequest request_;
    RevokeArguments revoke_;
    HostArguments host_;
    PubArguments pub_;
    SubArguments sub_;
    ExplainArguments explain_;
    TopArguments top_;
    PingArguments ping_;
    RpcArguments rpc_;
    ServeArguments serve_;
    TunnelArguments tunnel_;
    SelectorArguments selector_;
    FileSendArguments send_;
    FileReceiveArguments receive_;
    QueryArguments query_;
    StoreArguments store_;
    int exit_status_ = exit_success;
};

} // namespace
} // namespace trunkline::cli

int main(int argc, char** argv) {
    namespace cli = trunkline::cli;
    try {
        trunkline::reserve_standard_streams();
        return cli::CommandLine().run(argc, argv);
    } catch (const std::exception& error) {
        cli::tell(std::string("trunkline: ") + error.what());
        const bool is_usage = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
        return is_usage ? cli::exit_usage : cli::exit_failure;
    }
}
