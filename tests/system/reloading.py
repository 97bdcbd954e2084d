"""Gateways whose settings are in a file that a test can edit."""

import json
import shutil

from testbed import BUILD, must_run, wait_until_linked

OWN_FILES = {"tls_ca": "ca.pem", "tls_cert": "gw.pem", "tls_key": "gw.key", "tls_crl": "crl.pem"}


def revoke(world, *arguments):
    must_run(BUILD / "trunkline", "cert", "revoke", world.dir / "pki", *arguments)
    return world.dir / "pki/crl.pem"


def from_file(world, region, sections="", **settings):
    """It has its own copies of the PEM files, in `folder`, as on a host of its own."""
    gateway = world.prepare(region, **settings)
    gateway.folder = world.dir / region
    gateway.folder.mkdir()
    issued = {**gateway.settings, "tls_crl": revoke(world)}
    own = {key: shutil.copy(issued[key], gateway.folder / name) for key, name in OWN_FILES.items()}
    gateway.keys = {**gateway.settings, **own}
    gateway.file = gateway.folder / "gateway.ini"
    gateway.sections = sections
    gateway.flags = ["-c", gateway.file]
    edit(gateway)
    gateway.settings = {}
    gateway.start().settings = dict(gateway.keys)
    return gateway


def linked_from_files(world, **settings):
    east = from_file(world, "east", **settings)
    west = from_file(world, "west", regional_peers=east.address, **settings)
    wait_until_linked(west, east)
    return west, east


def edit(gateway, **changes):
    """None takes a key out."""
    gateway.keys.update(changes)
    lines = [f"{key} = {value}" for key, value in gateway.keys.items() if value is not None]
    gateway.file.write_text("\n".join(["[general]", *lines, gateway.sections]))


def reload(gateway, **changes):
    edit(gateway, **changes)
    result = gateway.cli("reload", "--json", text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(gateway, **changes):
    """Why the reload fails. The file is then put back."""
    before = dict(gateway.keys)
    edit(gateway, **changes)
    result = gateway.cli("reload", text=True)
    assert result.returncode == 1 and "nothing has changed" in result.stderr, result
    gateway.keys = before
    edit(gateway)
    return result.stderr
