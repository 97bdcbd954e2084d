"""The manual's links, and the man pages and completions that the build generates."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest

from config_keys import KEYS
from testbed import BUILD, PATIENCE_S, ROOT, must_run, run

MANUAL = BUILD / "cli/manual"
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for name, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, name)


def rendered(name):
    plain_and_wide = "-Tascii", "-P-cbou", "-rLL=300n"
    result = run("groff", "-man", "-ww", *plain_and_wide, MANUAL / name, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_pages_have_every_verb_flag_and_key():
    source = (ROOT / "cli/trunkline.cc").read_text()
    page = rendered("trunkline.1")
    for verb in re.findall(r'add_subcommand\(\s*"([\w-]+)"', source):
        assert re.search(rf"^   (\w+ )?{verb} ", page, re.M), verb
    for flag in re.findall(r'"(?:-\w,)?(--[\w-]+)"', source):
        assert re.search(rf"^       (-\w, )?{flag}\b(?!-)", page, re.M), flag
    assert re.search(r"--hash sha256\|md5\s+What the receiver checks. Default: sha256.", page)

    page = rendered("trunklined.8")
    for flag in re.findall(r'{"([\w-]+)", \w+_argument', (ROOT / "cli/trunklined.cc").read_text()):
        assert f"--{flag}" in page
    assert "--transport dpdk|uring" in rendered("trunkline-perf.1")
    page = rendered("trunkline.ini.5")
    assert [key for key in KEYS if not re.search(rf"^       {key}\b", page, re.M)] == []


def completed(line, folder):
    script = f"""
        source {BASH_COMPLETION}; source {MANUAL}/trunkline
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        COMP_WORDS=({shlex.join(line.split(" "))}) COMP_CWORD={line.count(" ")}
        _trunkline; echo "${{COMPREPLY[*]}}"
    """
    return must_run("bash", "-c", script, cwd=folder, text=True).split()


@pytest.mark.skipif(not os.path.exists(BASH_COMPLETION), reason="needs bash-completion")
def test_bash_completes_verbs_flags_choices_files_and_keys(tmp_path):
    (tmp_path / "east.ini").touch()
    for line, expected in {
        "trunkline doc": ["doctor"],
        "trunkline --socket pub cert is": ["issue"],
        "trunkline cert issue pki --reg": ["--region"],
        "trunkline sub --sock": ["--socket"],
        "trunkline file send --hash ": ["sha256", "md5"],
        "trunkline file send --to ": [],
        "trunkline file send ea": ["east.ini"],
        "trunkline doctor -D dpdk_mt": ["dpdk_mtu="],
        "trunklined -c ": ["east.ini"],
        "trunklined -Ddpdk_mt": ["-Ddpdk_mtu="],
    }.items():
        assert completed(line, tmp_path) == expected, line
    assert sorted(completed("trunklined -D", tmp_path)) == sorted(f"-D{key}=" for key in KEYS)


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_zsh_completes_at_a_terminal(cleanup):
    terminal, inner = pty.openpty()
    environment = {**os.environ, "TERM": "dumb"}
    shell = subprocess.Popen(
        ["zsh", "-fi"], stdin=inner, stdout=inner, stderr=inner, env=environment
    )
    for step in (os.close, terminal), (os.close, inner), (shell.wait,), (shell.kill,):
        cleanup.callback(*step)

    def type_and_see(keys, text):
        os.write(terminal, keys.encode())
        seen = b""
        while text not in seen:
            assert select.select([terminal], [], [], PATIENCE_S)[0], seen
            seen += os.read(terminal, 4096)

    setup = f"fpath+=({MANUAL}); autoload compinit; compinit -uD; echo $((6 * 7))ready\n"
    type_and_see(setup, b"42ready")
    type_and_see("trunkline cert is\t--reg\t", b"--region")
    type_and_see("\x15trunklined -Ddpdk_mt\t", b"mtu=")
