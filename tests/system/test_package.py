"""The Debian packages, unpacked outside the checkout. Nothing is installed."""

import os
import re
import shutil

import pytest

from sanitizers import IS_SANITIZED
from testbed import BUILD, ROOT, must_run

pytestmark = pytest.mark.skipif(not shutil.which("dh"), reason="needs debhelper")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    if IS_SANITIZED:
        pytest.skip("a sanitized build is not for packaging")
    folder = tmp_path_factory.mktemp("packages")
    quick = {**os.environ, "DPKG_DEB_COMPRESSOR_TYPE": "none"}
    must_run(ROOT / "debian/build-packages", BUILD, folder, env=quick)
    return {path.name.split("_")[0]: path for path in folder.glob("*.deb")}


@pytest.fixture(scope="module")
def root(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    for package in packages.values():
        must_run("dpkg-deb", "--extract", package, folder)
    return folder


def test_the_packages_hold_what_a_host_needs(packages, root):
    def field(package, name):
        return must_run("dpkg-deb", "--field", packages[package], name, text=True).strip()

    assert sorted(packages) == ["libtrunkline-dev", "libtrunkline1", "trunkline"]
    version = must_run(root / "usr/bin/trunklined", "--version", text=True).split()[1]
    assert field("trunkline", "Version") == version
    assert "librte-eal" in field("trunkline", "Depends")
    assert not re.search("librte|hyperscan", field("libtrunkline1", "Depends"))
    for path in [
        "usr/lib/sysusers.d/trunkline.conf",
        "usr/libexec/trunkline/as-service",
        "usr/share/bash-completion/completions/trunklined",
        "usr/share/doc/trunkline/examples/dpdk.conf",
        "usr/share/man/man5/trunkline.ini.5.gz",
        "usr/share/zsh/vendor-completions/_trunkline",
    ]:
        assert (root / path).exists(), path
    assert "ExecStart=" in next(root.glob("**/systemd/system/trunkline.service")).read_text()
    assert b"deb-systemd-invoke stop" in must_run("dpkg-deb", "-I", packages["trunkline"], "prerm")
    conffiles = must_run("dpkg-deb", "--info", packages["trunkline"], "conffiles")
    assert conffiles == b"/etc/trunkline/trunkline.ini\n"


def test_the_programs_are_hardened(root):
    for program in "trunklined", "trunkline":
        elf = must_run("readelf", "-ldW", "--dyn-syms", root / "usr/bin" / program, text=True)
        for mark in "PIE", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail", "_chk@":
            assert mark in elf, f"{program} lacks {mark}"


def test_nothing_is_compiled_for_a_newer_processor_than_dpdk_needs():
    flag = r" -m(?:arch|cpu|avx|bmi|fma)[^ ]*"
    dpdk = must_run("pkg-config", "--cflags", "libdpdk", text=True)
    used = set(re.findall(flag, (BUILD / "compile_commands.json").read_text()))
    assert used <= set(re.findall(flag, dpdk)) and " -march=native" not in used


def test_two_packaged_gateways_carry_frames_and_serve_an_outside_program(world, root):
    here = {"cwd": world.dir, "env": {"PATH": f"{root}/usr/bin"}}
    must_run("trunkline", "cert", "init", "pki", **here)
    port = world.free_port()

    def start(region, *defines):
        names = "--region", region, "--agent", "gw"
        must_run("trunkline", "cert", "issue", "pki", *names, "--gateway", **here)
        flags = [
            f"--config={root}/etc/trunkline/trunkline.ini",
            *("-Dtls_ca=pki/ca.pem", f"-Dtls_cert=pki/{region}_gw.pem"),
            *(f"-Dtls_key=pki/{region}_gw.key", f"-Dstate_dir={region}", "-Dadmin_port=0"),
            *defines,
        ]
        must_run("trunkline", "doctor", *flags, **here)
        gateway = world.spawn(region, "trunklined", *flags, **here)
        gateway.wait_for_log("ready for clients")
        return gateway

    east = start("east", f"-Dbroker_port={port}")
    west = start("west", "-Dbroker_port=0", f"-Dregional_peers=127.0.0.1:{port}")
    for gateway in east, west:
        gateway.wait_for_log("linked")
    subscriber = world.spawn(
        "sub", "trunkline", "--socket=east/gateway.sock", "sub", "prices", "--count=2", **here
    )
    subscriber.wait_for_log("subscribed to")
    must_run("trunkline", "--socket=west/gateway.sock", "pub", "prices", input=b"99\n", **here)

    page = (root / "usr/share/doc/trunkline/docs/client-library.md").read_text()
    (world.dir / "prices.cc").write_text(re.search("```cpp\n(.*?)```", page, re.DOTALL)[1])
    (pc_file,) = root.glob("usr/lib/*/pkgconfig/trunkline.pc")
    sysroot = {"PKG_CONFIG_LIBDIR": str(pc_file.parent), "PKG_CONFIG_SYSROOT_DIR": str(root)}
    flags = must_run("pkg-config", "--cflags", "--libs", "trunkline", env=sysroot, text=True)
    must_run("c++", "-std=c++20", "prices.cc", *flags.split(), cwd=world.dir)
    library = {"LD_LIBRARY_PATH": pc_file.parents[1], "TRUNKLINE_SOCKET": "west/gateway.sock"}
    assert must_run("./a.out", cwd=world.dir, env=library) == b"101.5\n"
    assert subscriber.output() == b"99\n101.5\n"
