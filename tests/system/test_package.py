"""The Debian packages and pip's, unpacked outside the checkout. The system is left as it is."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from sanitizers import IS_SANITIZED, skip_if_sanitized
from testbed import BUILD, ROOT, must_run, wait_until_linked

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


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)[1]


def test_the_packages_hold_what_a_host_needs(packages, root):
    def field(package, name):
        return must_run("dpkg-deb", "--field", packages[package], name, text=True).strip()

    assert set(packages) == {"libtrunkline-dev", "libtrunkline1", "python3-trunkline", "trunkline"}
    version = must_run(root / "usr/bin/trunklined", "--version", text=True).split()[1]
    assert field("trunkline", "Version") == version
    assert "librte-eal" in field("trunkline", "Depends")
    assert not re.search("librte|hyperscan", field("libtrunkline1", "Depends"))
    assert re.search(r"libtrunkline1 .*python3 \(>= 3", field("python3-trunkline", "Depends"))
    for path in [
        "usr/lib/python3/dist-packages/trunkline/_core.pyi",
        "usr/lib/python3/dist-packages/trunkline/py.typed",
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


def test_two_packaged_gateways_carry_frames_and_run_the_manuals_examples(world, root):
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
        "sub", "trunkline", "--socket=east/gateway.sock", "sub", "prices", "--count=3", **here
    )
    subscriber.wait_for_log("subscribed to")
    must_run("trunkline", "--socket=west/gateway.sock", "pub", "prices", input=b"99\n", **here)

    manual = root / "usr/share/doc/trunkline"
    (pc_file,) = root.glob("usr/lib/*/pkgconfig/trunkline.pc")
    sysroot = {"PKG_CONFIG_LIBDIR": str(pc_file.parent), "PKG_CONFIG_SYSROOT_DIR": str(root)}
    flags = must_run("pkg-config", "--cflags", "--libs", "trunkline", env=sysroot, text=True)
    library = {"LD_LIBRARY_PATH": pc_file.parents[1], "TRUNKLINE_SOCKET": "west/gateway.sock"}

    def compile_and_run(page, language):
        (world.dir / f"example.{language}").write_text(example(manual / page, language))
        compiler = ["cc", "-std=c99"] if language == "c" else ["c++", "-std=c++20"]
        strict = "-Wall", "-Wpedantic", "-Werror"
        must_run(*compiler, *strict, f"example.{language}", *flags.split(), cwd=world.dir)
        return must_run("./a.out", cwd=world.dir, env=library)

    assert compile_and_run("docs/client-library.md", "cpp") == b"101.5\n"
    assert compile_and_run("docs/c.md", "c") == b"101.5\n"
    assert subscriber.output() == b"99\n101.5\n101.5\n"

    words = "sub", "sensors", "--selector=floor > 2", "--count=2"
    subscriber = world.spawn("sub", "trunkline", "--socket=east/gateway.sock", *words, **here)
    subscriber.wait_for_log("subscribed to")
    compile_and_run("README.md", "c")
    python = {**library, "PYTHONPATH": root / "usr/lib/python3/dist-packages"}
    source = example(manual / "README.md", "python")
    assert must_run("/usr/bin/python3", "-c", source, cwd=world.dir, env=python) == b"21.5\n"
    assert subscriber.output() == b"21.5\n21.5\n"


@skip_if_sanitized("pip makes a build of its own")
def test_pip_builds_the_python_package_without_the_gateways_dependencies(world):
    pytest.importorskip("mesonpy")
    (known := world.dir / "pkgconfig").mkdir()
    for name in "libcrypto", "libssl", "nlohmann_json", "openssl", "python3":
        shutil.copy(must_run("pkg-config", "--path", name, text=True).strip(), known)
    # A copy, since pip writes in the sources. Laid out as usual, it finds most objects in ccache.
    copy = world.dir / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("build", "build-*", ".*", "__py*"))
    pip = sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"
    as_usual = f"builddir={copy}/build", "setup-args=-Dwerror=true"
    pip += tuple(f"--config-settings={setting}" for setting in as_usual)
    subprocess.run(  # Without must_run's limit on time, for a cold cache.
        [*pip, f"--target={world.dir}/site", copy],
        env={**os.environ, "PKG_CONFIG_LIBDIR": str(known), "CCACHE_BASEDIR": str(copy)},
        check=True,
    )
    shutil.rmtree(copy)
    (extension,) = world.dir.glob("site/trunkline/_core*.so")
    dynamic = must_run("readelf", "-d", extension, text=True)
    needed = set(re.findall(r"NEEDED.*\[lib([\w+]+)", dynamic))
    assert needed <= {"c", "crypto", "gcc_s", "m", "ssl", "stdc++"}
    assert {path.name for path in (ROOT / "python/trunkline").glob("*.*")} <= {
        "meson.build", *(path.name for path in extension.parent.iterdir())
    }

    east = world.gateway("east", state_dir=world.dir / "east", client_port=world.free_port())
    west = world.gateway("west", state_dir=world.dir / "west", regional_peers=east.address)
    wait_until_linked(west, east)
    python = {"cwd": world.dir, "env": {"PYTHONPATH": "site"}}
    source = example(ROOT / "README.md", "python")
    assert must_run(sys.executable, "-c", source, **python) == b"21.5\n"
    over_tls = {key: str(path) for key, path in world.credentials("east", "app").items()}
    over_tls["address"] = f"127.0.0.1:{east.settings['client_port']}"
    source = f"from trunkline import *; print(Client(Options(**{over_tls})).gateway)"
    assert must_run(sys.executable, "-c", source, **python) == b"east_gw\n"
