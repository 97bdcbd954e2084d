"""The examples in configs/, with only their paths, addresses and cores changed."""

import json
import os
import re
import shutil
import urllib.parse
import urllib.request

import pytest
import yaml

from testbed import BUILD, ROOT, must_run, run, wait_for, wait_until_linked

CONFIGS = ROOT / "configs"
ALERTS = CONFIGS / "prometheus/alerts.yml"
REGIONS = "east", "west", "north"

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs Prometheus"
)


def localised(world, name, addresses={}):
    text = (CONFIGS / name).read_text().replace("/etc/trunkline", str(world.dir / "pki"))
    text = re.sub(r"(\w+)\.example\.net", lambda host: addresses[host[1]], text)
    path = world.dir / name.replace("/", "-")
    path.write_text(text.replace("0.0.0.0", "127.0.0.1"))
    return path


def prepare(world, region, **settings):
    """A gateway that has only its file for its certificates."""
    return world.prepare(region, tls_ca=None, tls_cert=None, tls_key=None, **settings)


@pytest.mark.parametrize("name", [str(p.relative_to(CONFIGS)) for p in CONFIGS.rglob("*.ini")])
def test_each_file_is_valid_with_its_commented_keys_too(world, name):
    for region in REGIONS:
        world.credentials(region, "gw", "--gateway")
    path = localised(world, name, dict.fromkeys(REGIONS, "127.0.0.1"))
    core = min(os.sched_getaffinity(0))
    for text in path.read_text(), re.sub("^;", "", path.read_text(), flags=re.M):
        path.write_text(text)
        cores = f"-Dcontrol_core={core}", f"-Dworker_cores={core}"
        must_run(BUILD / "trunklined", "--check", "-c", path, *cores)


def test_the_three_regions_form_a_full_mesh(world):
    east, west, north = mesh = [prepare(world, region) for region in REGIONS]
    for gateway in mesh:
        addresses = {other.region: other.address for other in mesh}
        gateway.file = localised(world, f"mesh/{gateway.region}.ini", addresses)
        gateway.start()
    for a, b in (east, west), (east, north), (west, north):
        wait_until_linked(a, b)
    subscribers = [gateway.subscribe("--count", 1) for gateway in (east, west)]
    north.publish(b"hello\n")
    assert [subscriber.output() for subscriber in subscribers] == [b"hello\n"] * 2


def test_tenants_are_kept_apart_and_the_superuser_reaches_them(world):
    gateway = prepare(world, "east", client_port=world.free_port())
    gateway.file = localised(world, "tenants.ini")
    gateway.start()

    def client(tenant):
        files = world.credentials("east", tenant, "--tenant", tenant)
        flags = [f"--{key.replace('_', '-')}={path}" for key, path in files.items()]
        return BUILD / "trunkline", f"--connect=127.0.0.1:{gateway.settings['client_port']}", *flags

    subscriber = world.spawn("sub", *client("acme"), "sub", "orders", "--count", 1)
    subscriber.wait_for_log("subscribed to")
    globex = client("globex")
    must_run(*globex, "pub", "orders", input=b"its own\n")
    assert run(*globex, "pub", "T.acme.orders", input=b"another's\n").returncode == 1
    must_run(*client("operations"), "pub", "T.acme.orders", input=b"a superuser's\n")
    assert subscriber.output() == b"a superuser's\n"


def test_the_dpdk_host_links_with_a_memif_for_its_nic(world):
    east = world.gateway("east", is_global=True, **world.memif("server"))
    core = max(os.sched_getaffinity(0))
    device = world.memif("client")["dpdk_device"]
    pinned = {"workers": 1, "worker_cores": core, "control_core": core}
    west = prepare(world, "west", dpdk_device=device, **pinned)
    west.file = localised(world, "dpdk-host.ini", {"east": east.address})
    wait_until_linked(west.start(), east, transport="dpdk")


@needs_prometheus
def test_every_alert_passes_a_test_of_its_own():
    tests = ALERTS.with_name("alerts_test.yml")
    must_run("promtool", "test", "rules", tests)
    alerts = re.findall(r"alert: (\w+)", ALERTS.read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", tests.read_text()))


def start_prometheus(world, gateways):
    """Returns a function that asks its API."""
    config = yaml.safe_load((CONFIGS / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [instance_of(gateway) for gateway in gateways]}]
    (world.dir / "prometheus.yml").write_text(yaml.dump(config))
    shutil.copy(ALERTS, world.dir)
    address = f"127.0.0.1:{world.free_port()}"
    world.spawn(
        "prometheus",
        "prometheus",
        f"--config.file={world.dir}/prometheus.yml",
        f"--storage.tsdb.path={world.dir}/samples",
        f"--web.listen-address={address}",
    ).wait_for_log("Server is ready")

    def ask(path, **parameters):
        url = f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return json.load(response)["data"]

    return ask


def instance_of(gateway):
    return f"127.0.0.1:{gateway.settings['admin_port']}"


@needs_prometheus
def test_prometheus_scrapes_two_gateways_and_answers_the_dashboard(world, bridge):
    west, east, _ = bridge("dpdk", workers=2)
    ask = start_prometheus(world, [west, east])

    def answer(expression):
        query = expression.replace("$instance", ".+").replace("$__rate_interval", "1m")
        return ask("query", query=query)["result"]

    wait_for(lambda: len(answer("count_over_time(trunkline_info[1m]) > 1")) == 2, "two scrapes")
    subscriber = east.subscribe("--count", 4)
    for shard in range(4):
        west.publish(b"x" * 1000, f"global.event.{shard}")
    west.publish(b"for nobody", "unheard")
    subscriber.output()

    panels = json.loads((CONFIGS / "grafana/trunkline.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        result = wait_for(lambda: answer(target["expr"]), target["expr"])
        for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
            assert label in result[0]["metric"], target

    lead = min(panels, key=lambda panel: (panel["gridPos"]["y"], panel["gridPos"]["x"]))
    busy = {
        (instance_of(gateway), str(worker["core"]), stage)
        for gateway, stage in ((west, "published"), (east, "delivered"))
        for worker in gateway.status()["workers"]
    }

    def moving():
        series = [item["metric"] for item in answer(lead["targets"][0]["expr"] + " > 0")]
        return {(labels["instance"], labels["core"], labels["stage"]) for labels in series}

    wait_for(lambda: len({stage for *_, stage in moving()}) == 2, "throughput at both ends")
    assert moving() <= busy

    rules = [rule for group in ask("rules")["groups"] for rule in group["rules"]]
    assert rules and not [rule for rule in rules if rule["health"] == "err"]
    assert not answer('ALERTS{alertstate="firing"}')
    # Some of the store's series exist only while it holds something.
    east.subscribe("kept", "--durable", "audit").kill()
    west.publish(b"held", "kept")
    wait_for(lambda: answer("trunkline_store_held_frames"), "a held frame")
    # A rule on a misspelt name or label would pass its own test, and never fire.
    for rule in rules:
        for selector in re.findall(r"\b(?:trunkline_\w+|up)\b(?:{.*?})?", rule["query"]):
            assert answer(selector) or 'kind="crl"' in selector, selector
