"""The dashboard: its WebSocket by hand, and its page in a browser."""

import ctypes
import http.client
import json
import random
import re
import signal

import pytest

import hostile_names
import native
from browser import CHROMIUM, Browser, Page
from raw_stomp import CLOSE, PING, PONG, TEXT, RawWebSocket, connect
from testbed import MIB, Load, Proxy, World, wait_for
from topologies import Triangle, needs_root

VIEWERS_MAX = 32
COUNT_COVERED_POINTS = """(label) => [-0.4, -0.2, 0, 0.2, 0.4].flatMap((along) => [-6, 6].filter(
    (across) => {
        const local = new DOMPoint(along * label.width.baseVal.value, across);
        const { x, y } = local.matrixTransform(label.getScreenCTM());
        return document.elementsFromPoint(x, y).filter((e) => e.matches("rect, circle")).length > 1;
    })).length"""


def url_of(gateway):
    return f"http://127.0.0.1:{gateway.settings['admin_port']}/"


def viewer_of(gateway, **headers):
    connection = connect(gateway.settings["admin_port"])
    viewer = RawWebSocket(connection, "/api/dashboard", headers)
    gateway.world.cleanup.enter_context(connection)
    gateway.world.cleanup.enter_context(viewer.file)
    return viewer


def take_update(viewer):
    (opcode, text), ping = viewer.receive(), viewer.receive()
    assert (opcode, ping) == (TEXT, (PING, b""))
    viewer.send(PONG, b"")
    return json.loads(text)


def status_of(gateway, path, host):
    connection = http.client.HTTPConnection("127.0.0.1", gateway.settings["admin_port"])
    connection.request("GET", path, headers={"Host": host})
    with connection.getresponse() as response:
        return response.status


@pytest.fixture(scope="module")
def shared_world():
    with World.open() as made:
        yield made
        made.stop_gateways()


@pytest.fixture(scope="module")
def lone(shared_world):
    return shared_world.gateway("lone")


@pytest.fixture(scope="module", autouse=True)
def silent_viewer(shared_world):
    """It connects first, so that the gateway's patience runs out while the other tests run."""
    gateway = shared_world.gateway("patient")
    return gateway, viewer_of(gateway)


@pytest.fixture(scope="module")
def browser(shared_world):
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    started = Browser(shared_world)
    yield started
    started.close()


def test_the_page_shows_a_flip_without_a_reload(world, browser):
    net = Triangle(world, direct_ms=120, via_ms=20)
    net.west.wait_for_path(net.hub, net.east)
    load = Load(net.west, net.east, sizes=1000, rate=500)
    with Page(browser, url_of(net.west)) as page:
        page.wait_for_text("#paths", "east_gwvia global_gw")
        three_labels = re.compile(r"([\d.]+ ms ×\d+){3}")
        wait_for(lambda: three_labels.fullmatch("".join(page.texts("g.edge text"))), "the labels")
        chosen = sorted(title.split(":")[0] for title in page.texts("path.chosen title"))
        assert chosen == ["east_gw – global_gw", "global_gw – west_gw"]
        wait_for(lambda: re.fullmatch(r"[456]\d\d kB/s", page.rows("#cores")[0][2]), "the rate")
        assert page.rows("#flips") == []

        net.set_delays(direct_ms=2, via_ms=120)
        wait_for(lambda: page.texts("path.flipped title"), "the new path to stand out")
        page.wait_for_text("#flips", "east_gwvia global_gw → direct")
        page.wait_for_text("path.chosen title", "east_gw – west_gw")
        load.finish()

        assert len(page.events("Page.loadEventFired")) == 1 and page.complaints() == []
        asked = [event["request"]["url"] for event in page.events("Network.requestWillBeSent")]
        assert len(asked) > 3 and all(url.startswith(url_of(net.west)) for url in asked)


def test_the_page_says_when_it_is_stale_and_comes_back(world, browser):
    gateway = world.gateway("east")
    with Page(browser, url_of(gateway)) as page:
        page.wait_for_text(".live #size", "1 gateway, 0 links")
        gateway.process.signal(signal.SIGSTOP)
        page.wait_for_text(".stale #state", "stale for")
        gateway.process.signal(signal.SIGCONT)
        page.wait_for_text(".live #state", "live")
        gateway.stop()
        page.wait_for_text(".stale #state", "reconnecting")
        gateway.start().publish(b"for nobody\n")
        page.wait_for_text(".live #drops", "no_subscriber")
        assert len(page.events("Page.loadEventFired")) == 1
        assert page.events("Runtime.exceptionThrown") == []


def test_a_link_that_is_down_is_drawn_as_down(world, browser):
    net = Triangle(world)
    with Page(browser, url_of(net.west)) as page:

        def wait_for_down(*links):
            titles = sorted(f"{link}: down " for link in links)
            wait_for(lambda: sorted(page.texts("path.down title")) == titles, f"{titles}")
            assert page.texts("g.down text") == ["down"] * len(links)

        page.wait_for_text("#size", "3 links")
        wait_for_down()
        net.direct.cut()
        wait_for(lambda: len(net.west.network_state()["edges"]) == 4, "both ends to drop it")
        wait_for_down("east_gw – west_gw")
        net.direct.restore()
        wait_for_down()
        net.east.kill()  # Its last advertisement stays, with both links up.
        wait_for_down("east_gw – west_gw", "east_gw – global_gw")
        assert "none" not in page.each("path.down", "(p) => getComputedStyle(p).strokeDasharray")


class StrangersProxy(Proxy):
    """Its connections are those of a user who is no operator."""

    async def _listen(self):
        ctypes.CDLL(None).setfsuid(65534)  # For the proxy's thread alone.
        await super()._listen()


@needs_root
def test_a_browser_that_has_logged_in_gets_updates(world, browser):
    gateway = world.gateway("east", admin_password="0123456789abcdef")
    proxy = world.cleanup.enter_context(StrangersProxy(gateway.settings["admin_port"]))
    assert RawWebSocket(connect(proxy.port), "/api/dashboard").status == 401
    for login in "anyone:0123456789abcdef@", "":  # The browser remembers it.
        with Page(browser, f"http://{login}{proxy.address}/") as page:
            page.wait_for_text(".live #size", "1 gateway, 0 links")


def test_names_stay_text_in_the_page(world, browser):
    gateway, _ = hostile_names.beset(world)
    peer = hostile_names.PEER.replace("\u202e\u2028", r"\u202e\u2028")
    with Page(browser, url_of(gateway)) as page:
        for place in "#paths", "#links", ".node title":
            page.wait_for_text(place, peer)
        page.wait_for_text("#drops", "slow_subscriber")
        [(client, topic, _, effect)] = page.rows("#slowest")
        assert client.startswith(r"east_<script>x()<!-- 名前\u2028error: forged at 127.0.0.1:")
        assert (topic, effect) == ('<b id="x" \\"\\u009b2J\ufffd', "may drop")
        world.gateways[-1].kill()
        page.wait_for_text("#health", f"no link to {peer}")
        page.wait_for_text("#flips", f"{peer}direct → no route")
        assert page.texts("main img, ul img, body script, #x") == []
        assert page.complaints() == [] and page.events("Page.javascriptDialogOpening") == []

        # Even a slip in the page's own code could make no markup.
        slip = "try { document.body.innerHTML = '<p>' } catch (error) { error.message }"
        assert "TrustedHTML" in page.run(slip)


def test_names_stay_text_in_the_log_and_the_metrics(world):
    gateway, client = hostile_names.beset(world)
    client.socket.sendall(native.record(200))
    assert native.is_closed_by_peer(client.socket)
    gateway.process.wait_for_log("closed the client")
    log = gateway.process.log_path.read_bytes().decode()
    assert all(re.match(r"\d{4}-\d\d-\d\dT", line) for line in log.splitlines())
    assert rf'linked to {hostile_names.REGION}_"}} 1 {{a="%n$(id)\xe2\x80\xae\xe2\x80\xa8 ' in log
    assert r"east_<script>x()<!-- 名前\xe2\x80\xa8error: forged at" in log

    # Of what a client names, only tunnels and queries become labels.
    label = 'x"} 1\n'
    for verb in (
        ["tunnel", "add", label, "--listen", 1, "--via", "west_gw", "--to", "127.0.0.1:1"],
        ["query", "add", label, "from s select a insert into t;", "--input", "a int"],
    ):
        result = gateway.cli(*verb)
        assert result.returncode != 0 and b"letters, digits" in result.stderr

    value = r'"((?:[^"\\]|\\.)*)"'
    samples = [line for line in gateway.get("/metrics").split("\n")[:-1] if line[0] != "#"]
    assert all(re.fullmatch(rf"\w+({{(\w+={value},?)+}})? \S+", line) for line in samples)
    named = re.findall(f"(?:peer|destination)={value}", "\n".join(samples))
    assert {name.replace('\\"', '"') for name in named} == {hostile_names.PEER}


def made_up_network(size):
    """A global with a link to every region, a ring of regions, and some inferred links."""
    names = [f"region-{number:02}_gw" for number in range(size)]
    rtts = random.Random(size)
    pairs = [(names[0], name, False) for name in names[1:]]
    pairs += [(a, b, False) for a, b in zip(names[1:], names[2:])]
    pairs += [(names[1], name, True) for name in names[3::9]]
    edges = [
        {"from": a, "to": b, "rtt": rtts.uniform(1, 150), "conns": 4, "loss": 0, "inferred": flag}
        for a, b, flag in pairs
    ]
    edges += [{**edge, "from": edge["to"], "to": edge["from"]} for edge in edges]
    near = {b for a, b, _ in pairs if a == names[1]} | {names[0]}
    paths = [[name] if name in near else [names[0], name] for name in names if name != names[1]]
    return {
        "observer": names[1],
        "ts": 0,
        "nodes": [{"node": n, "role": "global" if n == names[0] else "region"} for n in names],
        "edges": edges,
        "routes": [
            {"to": path[-1], "path": path, "rtt": 40, "changes": 0, "spares": []} for path in paths
        ],
    }


@pytest.mark.parametrize("size", [4, 12, 50])
def test_a_mesh_of_any_size_stays_legible(lone, browser, size):
    network = made_up_network(size)
    update = json.dumps({**take_update(viewer_of(lone)), "network": network})
    stand_in = "WebSocket = class { constructor() { window.feed = this } close() {} }"
    with Page(browser, url_of(lone), stand_in) as page:
        page.run(f"feed.onmessage({{data: {json.dumps(update)}}})")
        assert len(page.texts(".node")) == size
        assert len(page.texts("path.edge")) == len(network["edges"]) // 2
        dashes = page.each("path.inferred", "(path) => getComputedStyle(path).strokeDasharray")
        assert len(dashes) == sum(edge["inferred"] for edge in network["edges"]) // 2
        assert "none" not in dashes

        covered = page.each("g.edge rect", COUNT_COVERED_POINTS)
        assert len(covered) >= size and not any(covered)
        box_of = "(element) => element.getBoundingClientRect().toJSON()"
        [frame] = page.each("#graph", box_of)
        for box in page.each(".node text:not(:empty)", box_of):
            assert frame["x"] <= box["x"] and box["right"] <= frame["right"]
            assert frame["y"] <= box["y"] and box["bottom"] <= frame["bottom"]

        name = network["nodes"][-1]["node"]
        page.point_at(f'.node[data-name="{name}"] circle')
        wait_for(lambda: page.texts("path.faded"), "other links to fade")
        own = [edge for edge in network["edges"] if name == edge["from"]]
        assert sum(name in title for title in page.texts("g.edge title")) == len(own)

        backgrounds = set()
        for scheme in "light", "dark":
            page.prefer(scheme)
            backgrounds.add(page.run("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2 and page.complaints() == []


def test_another_sites_page_cannot_read_it(lone, browser):
    elsewhere = lone.world.gateway("elsewhere")
    dial = f"""new Promise((settle) => {{
        const socket = new WebSocket("{url_of(lone).replace("http", "ws")}api/dashboard");
        socket.onmessage = socket.onerror = (event) => settle(event.type);
    }})"""
    with Page(browser, url_of(lone)) as page:
        assert page.run(dial) == "message"
    with Page(browser, "about:blank") as page:
        page.call("Page.setBypassCSP", enabled=True)  # Another site would not have our policy.
        page.call("Page.navigate", url=url_of(elsewhere))
        page.wait_for_text("#observer", "elsewhere_gw")
        refused = lone.metric("connections_refused_total", reason="other_site")
        assert page.run(dial) == "error"
        assert lone.metric("connections_refused_total", reason="other_site") == refused + 1


def test_origins_and_host_names_are_checked(world, lone):
    for origin in "null", "http://localhost:1", "http://localhost.example", "http://site.example":
        assert viewer_of(lone, Origin=origin).status == 403
    rebound = viewer_of(lone, Host="site.example", Origin="http://site.example")
    assert rebound.status == 403 and "admin_host_names" in rebound.reason
    for path in "/", "/api/status", "/metrics":
        assert status_of(lone, path, "site.example:9464") == 403
        assert {status_of(lone, path, host) for host in ("[::1]:1", "LocalHost")} == {200}
    assert status_of(lone, "/api/dashboard", "localhost") == 426

    named = world.gateway("east", admin_host_names="GW.example, other.example")
    assert viewer_of(named, Host="gw.example", Origin="https://gw.example").status == 101
    assert viewer_of(named, Host="gw.example", Origin="https://other.example").status == 403


@needs_root
def test_on_a_network_only_the_dashboard_needs_its_name_listed(world):
    gateway = world.gateway("east", host=world.host("east"), admin_bind_address="0.0.0.0")
    with world.inside(gateway.host):
        statuses = [status_of(gateway, path, "gw.example") for path in ("/metrics", "/")]
    assert statuses == [200, 403]


def test_a_large_update_arrives_whole_and_has_only_the_slowest(world):
    gateway = world.gateway("east")
    selector = b"a IS NULL OR a = '%s'" % (b"x" * 4000)
    for _ in range(10):
        client = world.cleanup.enter_context(native.Client(gateway))
        client.subscribe(b"t", drop=True, selector=selector)
        gateway.publish(bytes(MIB), "t", "--whole")
    gateway.publish(bytes(10 * MIB), "t", "--chunk", MIB)
    slowest = take_update(viewer_of(gateway))["slowest"]
    behind = [each["behind_bytes"] for each in slowest]
    assert len(behind) == 8 and behind == sorted(behind, reverse=True) and behind[0] > behind[-1]
    assert {each["selector"] for each in slowest} == {selector.decode()}


def test_a_viewer_can_only_listen(lone):
    talker, pinger, leaver = (viewer_of(lone) for _ in range(3))
    talker.send(TEXT, b"{}")
    assert talker.read_to_close() == (1008, "the dashboard is read-only")
    pinger.socket.sendall(b"\x89\x80\0\0\0\0" * 100)
    assert pinger.read_to_close() == (1008, "too many control frames")
    leaver.send(PING, b"there?")
    wait_for(lambda: leaver.receive() == (PONG, b"there?"), "a pong")
    leaver.send(CLOSE, b"")
    assert leaver.read_to_close() == (1000, "")


def test_viewers_are_bounded_and_slow_ones_harm_nobody(world):
    gateway = world.gateway("east")
    good, *slow = (viewer_of(gateway) for _ in range(VIEWERS_MAX))
    extra = viewer_of(gateway)
    assert extra.status == 503 and "32 viewers" in extra.reason
    assert gateway.metric("dashboard_viewers") == VIEWERS_MAX
    uptimes = [take_update(good)["uptime_ms"] for _ in range(4)]
    assert uptimes == sorted(set(uptimes))
    assert gateway.metric("dashboard_updates_skipped_total") >= len(slow)

    # One that catches up gets the present, and no backlog.
    assert take_update(slow[0])["uptime_ms"] < uptimes[-1] <= take_update(slow[0])["uptime_ms"]
    good.send(CLOSE, b"")
    wait_for(lambda: viewer_of(gateway).status == 101, "the place to be free")


def test_a_viewer_that_takes_nothing_is_disconnected(silent_viewer):
    gateway, viewer = silent_viewer
    assert [viewer.receive()[0], viewer.receive()[0], viewer.file.read()] == [TEXT, PING, b""]
    assert gateway.metric("dashboard_viewers_stalled_total") == 1
    assert gateway.metric("dashboard_viewers") == 0
