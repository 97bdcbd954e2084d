"""Runs four gateways through kills, pauses, partitions and reloads, and checks what arrived."""

import argparse
import random
import shutil

from testbed import BUILD, World

from .run import Soak

parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
parser.add_argument("--minutes", type=float, default=20)
parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
parser.add_argument("--transport", choices=["uring", "dpdk"], default="uring")
options = parser.parse_args()

print(f"seed {options.seed}", flush=True)
with World.open() as world:
    try:
        soak = Soak(world, options.seed, options.transport, has_long_outages=True)
        for what, count in soak.run(options.minutes).items():
            print(f"{what}: {count}")
        world.stop_gateways()
    except Exception as error:
        kept = BUILD / f"soak-{options.seed}"
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir()
        for process in world.processes:
            shutil.copy(process.log_path, kept)
            shutil.copy(process.out_path, kept)
        error.add_note(f"The seed was {options.seed}. The logs and journals are in {kept}.")
        raise
print("Every promise held.")
