"""The keys that the gateway and its modules declare."""

import re

from testbed import ROOT

TABLES = ["gateway/config/keys.cc", "protocols/*/module.cc", "services/*/settings.cc"]
KEYS = [
    key
    for pattern in TABLES
    for path in ROOT.glob(pattern)
    for key in re.findall(r'(?:key|live)(?:<\w+>)?\("(\w+)"', path.read_text())
]
