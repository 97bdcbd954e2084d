#include "cli/output/json.hh"
#include "cli/output/output.hh"
#include "cli/stop_signals.hh"
#include "cli/verbs/verbs.hh"

namespace trunkline::cli {

void rpc(const client::Options& gateway, const RpcArguments& arguments) {
    const std::string payload = text_or_input(arguments.payload, client::payload_bytes_max);
    client::Control control(gateway);
    if (arguments.is_one_way) {
        control.send(arguments.node, arguments.action, payload, arguments.options);
        return;
    }
    const std::string answer =
        control.call(arguments.node, arguments.action, payload, arguments.options);
    if (arguments.as_json) {
        const bool is_object = answer.starts_with('{') && Json::accept(answer);
        print(is_object ? answer + "\n" : json_line(with_body({}, answer)));
    } else {
        print(is_utf8(answer) && !answer.ends_with('\n') ? answer + "\n" : answer);
    }
}

void serve(const client::Options& gateway, const ServeArguments& arguments) {
    client::Control control(gateway);
    Output output;
    const StopSignals stop(output, [&control] { control.interrupt(); });
    tell("serving as " + control.attach(arguments.name));
    for (std::int64_t served = 0; (arguments.count == 0 || served < arguments.count) &&
                                  !stop.was_asked() && output.is_open();
         ++served) {
        if (const std::optional<client::Call> call = control.receive()) {
            control.answer(*call, call->payload);
            output.print(json_line(with_body({{"caller", call->caller},
                                              {"tenant", call->caller_tenant},
                                              {"action", call->action},
                                              {"one_way", call->is_one_way}},
                                             call->payload)));
        }
    }
}

} // namespace trunkline::cli
