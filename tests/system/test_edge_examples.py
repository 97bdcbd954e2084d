"""The examples in the pages about existing clients, with only their ports changed."""

import re
import sys

import pytest

from config_keys import KEYS
from testbed import ROOT, must_run
from testbed.java import JARS, QUICK_START, STAY_LOCAL


def example_in(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1], text


@pytest.mark.parametrize(
    "page, language", [("stomp.md", "python"), ("wsapi.md", "python"), ("openwire.md", "java")]
)
def test_the_example_prints_what_it_says(world, page, language):
    source, text = example_in(page, language)
    settings = dict(re.findall(r"-D(\w+)=([\w-]+)", re.search("`trunklined (.*?)`", text)[1]))
    (port_key,) = (key for key in settings if key.endswith("_port"))
    port = world.free_port()
    source = source.replace(settings[port_key], str(port))
    world.gateway("east", **{**settings, port_key: port, "state_dir": world.dir / "state"})

    path = world.dir / ("Sensors.java" if language == "java" else "example.py")
    path.write_text(source)
    java = ["java", *QUICK_START, *STAY_LOCAL, "-cp", ":".join(JARS)]
    command = java if language == "java" else [sys.executable]
    assert must_run(*command, path, cwd=world.dir) == b"21.5\n"


def test_the_migration_page_agrees_with_the_table_of_keys():
    rows = re.findall(r"^\| (`.*?`) \| (Kept|Gone)", (ROOT / "docs/migration.md").read_text(), re.M)
    assert len(rows) > 10
    for keys, fate in rows:
        for key in re.findall(r"`(\w+)`", keys):
            assert (key in KEYS) == (fate == "Kept"), key
