"""Cresco's WebSocket API."""

import base64
import gzip
import json
import socket

import pytest

from edges import KEY, edge_gateway, edge_pair, stream, stream_handshake, wsapi, wsapi_trust
from raw_stomp import BINARY, CONTINUATION, PING, TEXT, RawWebSocket, connect
from testbed import MIB, wait_for


def raw(gateway, path="/api/dataplane", headers=None, **options):
    connection = connect(gateway.settings["wsapi_port"], wsapi_trust(gateway), **options)
    return RawWebSocket(
        connection, path, {"cresco_service_key": KEY} if headers is None else headers
    )


def raw_stream(gateway, name, **options):
    websocket = raw(gateway, **options)
    websocket.send(TEXT, stream_handshake(name).encode())
    assert b"Listener Active" in websocket.receive()[1]
    return websocket


def request(action, kind="global_controller", info=(), **payload):
    info = {
        "message_type": f"{kind}_msgevent",
        "message_event_type": "EXEC",
        "is_rpc": "true",
        **dict(info),
    }
    return json.dumps({"message_info": info, "message_payload": {"action": action, **payload}})


def unpacked(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


@pytest.fixture
def api(pair, cleanup):
    return wsapi(cleanup, pair[0], "apisocket")


def test_the_certificate_names_the_node_and_outlasts_a_restart(world):
    def certificate():
        with connect(gateway.settings["wsapi_port"], wsapi_trust(gateway)) as connection:
            return connection.getpeercert()

    gateway = edge_gateway(world, tls_ca=None, tls_cert=None, tls_key=None, regionname="lab")
    first = certificate()
    assert [field[0][1] for field in first["subject"]] == ["lab", "gateway", "lab_gateway_wsapi"]
    gateway.stop()
    gateway.start()
    assert certificate() == first


BASIC = "Basic " + base64.b64encode(f"app:{KEY}".encode()).decode()


@pytest.mark.parametrize(
    "path, headers, status",
    [
        ("/api/apisocket", {"Cresco_Service_Key": KEY}, 101),
        ("/api/apisocket?x=1", {"Authorization": f"Bearer {KEY}"}, 101),
        ("/api/dataplane", {"Authorization": BASIC}, 101),
        ("/api/apisocket", {}, 401),
        ("/api/dataplane", {"cresco_service_key": KEY[:-1]}, 401),
        ("/api/logstreamer", {"cresco_service_key": KEY}, 404),
        ("/api/dataplane", {"cresco_service_key": KEY, "Sec-WebSocket-Version": 8}, 426),
        ("/api/dataplane", {"cresco_service_key": KEY, "Padding": "x" * 8200}, 431),
    ],
)
def test_the_upgrade_is_answered_by_its_key_and_path(pair, path, headers, status):
    assert raw(pair[0], path, headers).status == status


def test_a_client_certificate_stands_for_the_key_and_gives_the_tenant(pair, cleanup, topic):
    west, east = pair
    tls = wsapi_trust(west, west.world.credentials("west", "app", "--tenant", "acme"))
    acme = RawWebSocket(connect(west.settings["wsapi_port"], tls), "/api/dataplane")
    acme.send(TEXT, stream_handshake(topic).encode())
    assert b"Listener Active" in acme.receive()[1]
    default = stream(cleanup, east, stream_handshake(topic))
    acme.send(TEXT, b"acme's")
    assert acme.receive() == (TEXT, b"acme's")
    default.send("default's")
    assert default.receive() == "default's"


def test_a_stream_has_crescos_properties_and_shard(pair, cleanup):
    west, east = pair
    subscriber = east.subscribe("global.event.3", "--json", "--count", 2)
    sender = stream(cleanup, west, stream_handshake("sensor-stream"))
    sender.send("text")
    sender.send(iter([b"in ", b"fragments"]))
    text, binary = map(json.loads, subscriber.output().splitlines())
    assert (text["priority"], text["key_hash"]) == (0, -2005622541)
    assert text["properties"] == {"stream_name": "sensor-stream", "type": "output"}
    assert binary["properties"] == {**text["properties"], "dp_bytes": 12}
    assert [sender.receive(), sender.receive()] == ["text", b"in fragments"]


def test_a_selector_stream_only_receives(pair, cleanup, topic):
    west, east = pair
    before = east.metric("frames_dropped_total", reason="refused")
    reader = stream(cleanup, east, f"transfer_id = '{topic}'")
    reader.send("vanishes")
    east.wait_for_metric("frames_dropped_total", above=before, reason="refused")
    west.publish(
        b"chunk", "--whole", f"--property=transfer_id={topic}", "--property=seq_num:int=42"
    )
    assert reader.receive() == topic.encode() + b"000042chunk"


def test_the_dashboards_stream_gets_advertisements(pair, cleanup):
    reader = stream(cleanup, pair[0], "cresco_msg_type='route_lsa'")
    assert json.loads(reader.receive()).keys() >= {"node", "edgePaths", "edgesNum"}


def test_a_failed_handshake_can_be_followed_by_another(pair, cleanup):
    client = wsapi(cleanup, pair[0], "dataplane")
    client.send(b"binary before activation")
    for handshake in (
        'a = "\n',
        "{broken",
        '{"ident_id": "x"}',
        stream_handshake("x", ident_key="a OR b"),
    ):
        status = client.ask(handshake)
        assert status["status_code"] == "9" and status["status_desc"].startswith("refused: ")
    assert client.ask(stream_handshake("it's"))["status_code"] == "10"
    client.send('"quoted"\n')
    assert client.receive() == '"quoted"\n'


def test_an_envelope_keeps_text_as_text(pair, cleanup, topic):
    client = stream(cleanup, pair[0], stream_handshake(topic, envelope="true"))
    for number, text in enumerate(['"},\\\0\n🚚', '"\t' * 200_000], 1):
        envelope = client.ask(text)
        assert (envelope["kind"], envelope["text"]) == ("text", text)
        assert envelope["properties"]["cresco_seq"] == str(number)


@pytest.mark.parametrize(
    "misbehave, status",
    [
        (lambda websocket: websocket.send(BINARY, b"x", claimed_size=64 * MIB + 1), 1009),
        (lambda websocket: websocket.send(TEXT, b"caf\xe9"), 1007),
        (lambda websocket: websocket.send(CONTINUATION, b"x"), 1002),
        (lambda websocket: websocket.send(PING, b"x" * 126), 1002),
        (lambda websocket: websocket.socket.sendall(b"\x81\x01x"), 1002),
    ],
)
def test_a_broken_message_closes_with_its_status(pair, topic, misbehave, status):
    websocket = raw_stream(pair[0], topic)
    misbehave(websocket)
    assert websocket.read_to_close()[0] == status


def test_a_slow_reader_is_closed_with_1013(world):
    settings = {"subscriber_buffer_bytes": "64KiB", "store_bytes": "8MiB"}
    gateway = edge_gateway(world, subscriber_stall_ms=300, **settings)
    reader = raw_stream(gateway, "s", receive_buffer=4096)
    gateway.publish(bytes(32 * MIB), "--chunk", 100_000, "--property", "stream_name=s")
    status, reason = reader.read_to_close()
    assert status == 1013 and "too slow" in reason


def test_replies_echo_the_request(api):
    reply = api.ask(request("globalinfo", "plugin", client_rpc_id="7", note="🚚"))
    assert reply == {
        "action": "globalinfo", "client_rpc_id": "7", "note": "🚚",
        "global_region": "east", "global_agent": "gw",
    }  # fmt: skip


def test_ping_goes_to_the_node_that_is_named(api):
    assert api.ask(request("ping", info={"is_rpc": True}))["type"] == "global_controller"
    pong = api.ask(request("ping", "regional_controller"))
    assert (pong["action"], pong["type"]) == ("pong", "regional_controller")
    assert int(pong["remote_ts"]) > 0
    missing = api.ask(request("ping", "global_agent", {"dst_region": "north", "dst_agent": "gw"}))
    assert missing["status"] == "400" and "north_gw" in missing["error"]


def test_listings_have_crescos_shapes(pair, api):
    pair[0].serve("probe")

    def agents(**filters):
        return unpacked(api.ask(request("listagents", **filters))["agentslist"])["agents"]

    wait_for(lambda: len(agents()) == 3, "the agent")
    modes = {agent["agent_id"]: agent["status_desc"] for agent in agents(action_region="west")}
    assert modes == {"gw": '{"mode":"REGION"}', "probe": '{"mode":"AGENT"}'}
    assert unpacked(api.ask(request("listregions"))["regionslist"])["regions"] == [
        {"name": "east", "type": "bridged", "agents": "1", "bridged_agent": "gw"},
        {"name": "west", "type": "local", "agents": "2"},
    ]
    plugins = unpacked(api.ask(request("listplugins", action_region="west"))["pluginslist"])
    own = {
        "pluginname": "io.cresco.wsapi",
        "name": "west_gw_wsapi",
        "region": "west",
        "agent": "gw",
    }
    assert own in plugins["plugins"]


def test_network_state_and_inventory(api):
    assert json.loads(api.ask(request("getnetworkstate"))["networkstate"])["observer"] == "east_gw"

    def inventory(scope):
        return json.loads(
            api.ask(request("getmetricinventory", action_scope=scope))["metricinventory"]
        )

    def names(node):
        (source,) = node["metrics_by_source"].values()
        return {metric["name"] for metric in source["netlink"]}

    wait_for(lambda: "link.west_gw.rtt_ms" in names(inventory("node")), "a measured link")
    wait_for(
        lambda: "link.east_gw.backlog" in names(inventory("global")["children"]["west_gw"]),
        "west's",
    )
    assert inventory("region")["children"] == {}


def test_any_other_request_gets_a_prompt_error(api):
    api.send(request("getcoordinators", info={"is_rpc": "false"}))
    reply = api.ask(request("getcoordinators", client_rpc_id="8", jardata="x" * 5000))
    assert (reply["status"], reply["client_rpc_id"]) == ("400", "8") and "jardata" not in reply
    assert api.ask(request("ping", wide=[{}] * 60_000))["action"] == "pong"
    agent = {"dst_region": "west", "dst_agent": "probe"}
    assert "no gateway" in api.ask(request("getmetricinventory", "global_agent", agent))["error"]
    for malformed in "not JSON", "[" * 100_000, request("ping", "nobody"):
        assert api.ask(malformed)["status"] == "400"


def test_many_requests_at_once_are_all_answered(api):
    for number in range(100):
        api.send(request("listregions", client_rpc_id=str(number)))
    replies = [json.loads(api.receive()) for _ in range(100)]
    assert sorted(int(reply["client_rpc_id"]) for reply in replies if "regionslist" in reply) == [
        *range(100)
    ]


def packed(value):
    return base64.b64encode(gzip.compress(json.dumps(value).encode())).decode()


def test_a_tunnel_is_made_as_crescos_clients_make_it(world, cleanup):
    server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    target_port, port = server.getsockname()[1], world.free_port()
    west, east = edge_pair(world, tunnel_allow=f"127.0.0.1:{target_port}")
    api = wsapi(cleanup, east, "apisocket")
    plugins = unpacked(api.ask(request("listplugins"))["pluginslist"])["plugins"]
    ids = {each["region"]: each["name"] for each in plugins if "stunnel" in each["pluginname"]}

    def ask_west(action, **parameters):
        near = {"dst_region": "west", "dst_agent": "gw", "dst_plugin": ids["west"]}
        prefixed = {f"action_{name}": str(value) for name, value in parameters.items()}
        return api.ask(request(action, "global_plugin", near, action_stunnel_id="t", **prefixed))

    far = {"dst_region": "east", "dst_agent": "gw", "dst_plugin": ids["east"]}
    made = ask_west(
        "configsrctunnel", src_port=port, dst_host="127.0.0.1", dst_port=target_port, **far
    )
    assert made["status"] == "10" and unpacked(made["stunnel_config"])["src_region"] == "west"
    with connect(port) as near_end, server.accept()[0] as far_end:
        near_end.sendall(b"through")
        assert far_end.recv(7, socket.MSG_WAITALL) == b"through"
    assert json.loads(ask_west("listtunnels")["tunnels"]) == [
        {"stunnel_id": "t", "status": "ACTIVE"}
    ]
    assert ask_west("removesrctunnel")["status"] == "10"
    assert ask_west("gettunnelstatus")["tunnel_status"] == "UNKNOWN"


def test_a_query_is_added_fed_and_read(pair, api, cleanup):
    query = {
        "input_stream": "In",
        "input_stream_desc": "source string, value double",
        "output_stream": "Out",
        "output_stream_desc": "source string, mean double",
        "query": "from In#window.lengthBatch(2) select source, avg(value) as mean "
        "group by source insert into Out;",
    }
    results = stream(cleanup, pair[1], stream_handshake("Out"))
    added = api.ask(request("cepadd", "agent", cepparams=packed(query)))
    assert added["status_code"] == "10"
    event = packed({"source": "a", "value": 1})
    fed = api.ask(request("cepinput", "agent", cep_input_stream="In", cep_payload=event))
    assert fed["status_code"] == "10"
    stream(cleanup, pair[1], stream_handshake("In")).send('{"event": {"source": "a", "value": 4}}')
    assert json.loads(results.receive()) == {"event": {"source": "a", "mean": 2.5}}
    assert api.ask(request("cepremove", "agent", cepid=added["cepid"]))["status_code"] == "10"
    assert "gzip" in api.ask(request("cepadd", "agent", cepparams="{}"))["error"]
