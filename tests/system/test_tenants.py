"""Tenants see nothing of each other, and each keeps its share."""

import contextlib
import itertools
import json
import os

import pytest

import native
from testbed import BUILD, MIB, Load, run, wait_for


@pytest.fixture
def tenants(world, bridge):
    """Two linked gateways that take clients with certificates."""

    def make(**settings):
        ports = {side: {"client_port": world.free_port()} for side in ("east", "west")}
        return bridge(**ports, **settings)

    return make


def files_of(gateway, tenant, agent="app"):
    return gateway.world.credentials(gateway.region, agent, "--tenant", tenant)


def client(gateway, tenant, **options):
    return native.over_tls(gateway, files_of(gateway, tenant), **options)


def cli(gateway, tenant, *arguments):
    flags = [f"--{key.replace('_', '-')}={path}" for key, path in files_of(gateway, tenant).items()]
    address = f"127.0.0.1:{gateway.settings['client_port']}"
    return run(BUILD / "trunkline", "--connect", address, *flags, *arguments)


def test_the_same_name_is_another_topic_in_each_tenant(tenants):
    west, east, _ = tenants()
    with contextlib.ExitStack() as stack:
        readers = {
            (tenant, gateway): stack.enter_context(client(gateway, tenant)).subscribe(b"t")
            for tenant in ("acme", "rival", "default")
            for gateway in (west, east)
        }
        for tenant in "acme", "rival", "default":
            with client(west, tenant) as publisher:
                publisher.publish(b"t", tenant.encode())
                publisher.publish(b"T.%s.t" % tenant.encode(), tenant.encode() * 100_000)
                publisher.flush()
        for (tenant, _), reader in readers.items():
            assert reader.receive(2) == [tenant.encode(), tenant.encode() * 100_000]


def test_only_a_superuser_names_another_tenant(tenants):
    west, east, _ = tenants()
    with client(east, "acme").subscribe(b"global.event.2") as acme, client(west, "rival") as rival:
        refusal = rival.request(native.SUBSCRIBE, 1, native.terms(b"T.acme.global.event"))
        assert refusal[0] == native.ERROR and b"broker_superuser_tenants" in refusal[2]
        rival.publish(b"T.acme.global.event", b"forged", key=2)
        assert b"broker_superuser_tenants" in rival.read_record()[2]
        with client(west, "cresco-system").subscribe(b"T.acme.global.event") as superuser:
            superuser.publish(b"T.acme.global.event.2", b"allowed")
            assert superuser.receive(1) == acme.receive(1) == [b"allowed"]
    assert west.metric("clients_evicted_total", reason="forbidden") == 1


def test_a_local_client_has_the_tenant_of_its_user(tenants):
    west, east, _ = tenants(tenant_users=f"{os.geteuid()}:acme")
    with client(east, "acme").subscribe(b"t") as subscriber:
        west.publish(b"mine\n", "t")
        assert subscriber.receive(1) == [b"mine"]


def test_without_namespacing_all_share_one_space(tenants):
    west, east, _ = tenants(tenant_namespacing=False)
    with client(east, "acme").subscribe(b"T.x.t") as subscriber, client(west, "rival") as publisher:
        publisher.publish(b"T.x.t", b"shared")
        assert subscriber.receive(1) == [b"shared"]


def test_calls_and_listings_stay_inside_the_tenant(tenants):
    west, east, _ = tenants()
    with client(east, "acme", is_control=True) as agent, client(east, "acme").subscribe(b"secret"):
        assert b"certificate is for east_app" in agent.request(native.ATTACH, 1, b"boss")[2]
        assert agent.request(native.ATTACH, 2) == (native.DONE, 2, b"east_app")
        assert b"no such node" in cli(west, "rival", "rpc", "east_app", "act").stderr
        assert b"superuser" in cli(west, "rival", "rpc", "east_app", "act", "--tenant=acme").stderr
        for tenant, may_see in ("rival", False), ("acme", True), ("cresco-system", True):
            status = cli(east, tenant, "status", "--json").stdout
            agents = json.loads(cli(west, tenant, "rpc", "east_gw", "listagents").stdout)["agents"]
            assert (b"secret" in status, b"east_app" in status) == (may_see, may_see)
            assert ("east_app" in [entry["node"] for entry in agents]) == may_see
        with client(west, "acme", is_control=True) as caller:
            caller.socket.sendall(native.record(native.CALL, 1, native.call(b"east_app", b"act")))
            assert agent.read_record()[2].endswith(b"west_appacmeact")


def test_quotas_are_refused_by_name_and_bind_one_tenant(tenants):
    _, east, _ = tenants(tenant_clients_max=2, tenant_subscriptions_max=2, workers=2)
    with client(east, "rival").subscribe(b"a") as one, client(east, "rival").subscribe(b"b") as two:
        assert b"tenant_subscriptions_max" in two.request(native.SUBSCRIBE, 2, b"\1c")[2]
        with client(east, "rival") as third, client(east, "acme").subscribe(b"a"):
            assert b"tenant_clients_max" in third.greeting[2]
        one.request(native.UNSUBSCRIBE, 1)
        two.subscribe(b"c", 2)


@pytest.mark.parametrize("quota_mib", [None, 16], ids=["by_what_is_free", "fixed"])
@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
def test_a_tenant_that_floods_and_reads_nothing_fills_only_its_own_memory(
    tenants, quota_mib, is_remote
):
    west, east, _ = tenants(
        subscriber_stall_ms=600_000,
        subscriber_buffer_bytes="1GiB",
        tenant_memory_bytes=quota_mib and quota_mib * MIB,
    )
    site = east if is_remote else west
    with client(site, "rival").subscribe(b"load"):
        bodies = itertools.repeat(bytes(200_000), 10_000)
        native.publish_in_background(client(west, "rival"), b"load", bodies)
        wait_for(lambda: site.status()["subscriptions"][0]["slowing"], "the rival to be held back")
        Load(west, east, west, sizes="100,70000,3000000").finish(300)
        for gateway, pool in (west, "published"), (east, "received"):
            limit = 3 * quota_mib * MIB if quota_mib else 0.85 * 384 * MIB
            assert gateway.metric("pool_used_bytes", pool=pool) < limit
        assert west.metric("clients_evicted_total") == east.metric("clients_evicted_total") == 0
