"""Shows a stream moving to a faster path, and surviving a cut, with every frame checked."""

import json
import time

from testbed import Gateway, Load, Proxy, World, wait_for, wait_until_linked

RTT_MS = {
    ("west", "global"): 22,
    ("east", "global"): 22,
    ("north", "global"): 22,
    ("west", "east"): 120,
    ("west", "north"): 60,
    ("north", "east"): 60,
}


def trail(source: Gateway, destination: Gateway) -> str:
    """The way that one frame took, as its receiver reports it."""
    subscriber = destination.subscribe("trace", "--json", "--count", 1)
    source.publish(b"which way?\n", "trace", "--trace")
    return str(json.loads(subscriber.output())["properties"]["trunkline_trail"])


def await_trail(*path: Gateway) -> None:
    began, names = time.monotonic(), [hop.node for hop in path]
    wait_for(lambda: trail(path[0], path[-1]) == ",".join(names), f"frames to take {names}")
    print(f"  after {time.monotonic() - began:.1f} s frames arrive by {' > '.join(names)}")


def build(world: World) -> tuple[dict[str, Gateway], dict[tuple[str, str], Proxy]]:
    gateways = {
        name: world.prepare(name, is_global=name == "global")
        for name in ("global", "east", "north", "west")
    }
    links = {(a, b): world.wire(gateways[a], gateways[b], ms) for (a, b), ms in RTT_MS.items()}
    for gateway in gateways.values():
        gateway.start()
    for (a, b), ms in RTT_MS.items():
        wait_until_linked(gateways[a], gateways[b])
        print(f"  {a:>5} - {b:<6} {ms:3} ms")
    return gateways, links


def main() -> None:
    with World.open() as world:
        print("Starting a global and three regions, with these round trips:")
        gateways, links = build(world)
        west, north, east = gateways["west"], gateways["north"], gateways["east"]

        print("Streaming 2,000 frames a second from west to east.")
        load = Load(west, east, sizes=1000, rate=2000)
        await_trail(west, gateways["global"], east)
        load.wait_for_progress(2000)

        print("The two links through north drop to 5 ms.")
        links["west", "north"].rtt_ms = links["north", "east"].rtt_ms = 5
        await_trail(west, north, east)
        load.wait_for_progress(2000)

        print("The link from north to east goes dark.")
        links["north", "east"].hold()
        await_trail(west, gateways["global"], east)
        load.finish(2000)
        print(
            f"All {load.frames_sent} frames arrived once, in order and intact. "
            f"The longest pause was {load.longest_pause_ms} ms."
        )


if __name__ == "__main__":
    main()
