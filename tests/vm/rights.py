"""Whether the drop-in gives no more than is needed, and `doctor` agrees with the start."""

from service import IPV4

DROP_IN = "/etc/systemd/system/trunkline.service.d/dpdk_device.conf"


def mend(east):
    """Runs the remedies of `doctor`, until it has none. Returns the checks that had failed."""
    checks = []
    for _ in range(3):  # A NIC's files exist only once it is bound.
        if not (failures := east.failures()):
            return checks
        checks += [failure["check"] for failure in failures]
        east.machine.run_as_operator("\n".join(sum((f["remedy"] for f in failures), [])))
    raise AssertionError(f"the remedies did not mend {failures}")


def start_by_remedies(east, device):
    """From a host on which the service cannot start. Returns the checks that had failed."""
    east.forget_setup()
    east.configure(dpdk_device=device, dpdk_address=IPV4[0])
    assert not east.can_start()
    checks = set(mend(east))
    east.restart()
    return checks


def assert_each_is_needed(east, *rights):
    whole = east.machine.run(f"cat {DROP_IN}")

    def grant(text):
        east.machine.write(f"{DROP_IN}; systemctl daemon-reload", text.encode())

    try:
        for right in rights:
            assert right in whole
            lines = whole.replace(right, "").splitlines()
            grant("".join(f"{line}\n" for line in lines if not line.strip().endswith("=")))
            assert not east.can_start(), f"it starts without {right}"
            assert east.failures(), f"doctor does not miss {right}"
    finally:
        grant(whole)
