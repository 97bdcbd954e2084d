"""What the soak's clients have printed, kept in a form that stays small."""

import bisect
import math
from collections import namedtuple

KEYS = 4  # A frame's key is its number modulo this.

# It concerns the frames from the last flush's end up to its own.
Flush = namedtuple("Flush", "end at outcome reason")
Gap = namedtuple("Gap", "at cause origin")
# Frames of one key that a subscription has passed over, and the gaps that it got in their place.
Hole = namedtuple("Hole", "publisher numbers gaps")


class Publication:
    """One publisher's frames."""

    def __init__(self, number, gateway):
        self.number, self.gateway = number, gateway
        self.times = []  # For each frame, a moment just before it was published.
        self.flushes = []
        self.received = set()  # By anyone.

    def take(self, line):
        kind, end, at, *rest = line.split(" ", 4)
        if kind == "publishing":
            self.times += [float(at)] * (int(end) - len(self.times))
        else:
            self.flushes.append(Flush(int(end), float(at), rest[0], "".join(rest[1:])))

    def first_after(self, moment):
        return bisect.bisect(self.times, moment)

    def settled_by(self, moment):
        """How many frames had had their flush's answer."""
        count = bisect.bisect(self.flushes, moment, key=lambda flush: flush.at)
        return self.flushes[count - 1].end if count else 0

    def outcome(self, number):
        """`ok`, `held`, `failed` or `disconnected`. A publisher that was killed is the last."""
        place = bisect.bisect(self.flushes, number, key=lambda flush: flush.end)
        return self.flushes[place].outcome if place < len(self.flushes) else "disconnected"


class Reception:
    """One subscription's frames and gaps. `publications` are by number."""

    def __init__(self, name, gateway, publications, keys=range(KEYS), may_drop=False, durable=""):
        self.name, self.gateway, self.publications = name, gateway, publications
        self.keys, self.may_drop, self.durable = keys, may_drop, durable
        self.subscribed_at, self.unconfirmed = math.inf, []
        self.owed_until = 0  # What was settled by then has had its time to arrive.
        self.frames = 0
        self.gaps, self.holes, self.wrongs = [], [], []
        self._places = {}  # By publisher and key: the next number, and the gaps before it.

    def take(self, line):
        kind, first, *rest = line.split(" ")
        if kind == "subscribed":
            self.subscribed_at, self.unconfirmed = float(first), rest
        elif kind == "gap":
            self.gaps.append(Gap(float(first), *rest))
        elif wrong := self._take_frame(int(first), int(rest[0]), kind):
            self.wrongs.append(f"{self.name} got frame {rest[0]} of publisher {first} {wrong}")

    def _take_frame(self, publisher, number, kind):
        if kind == "corrupt":
            return "corrupt"
        if number % KEYS not in self.keys:
            return "against its selector"
        hole = self._hole_before(publisher, number % KEYS, number)
        if number < hole.numbers.start:
            was_skipped = any(h.publisher == publisher and number in h.numbers for h in self.holes)
            return "out of order" if was_skipped else None if kind == "again" else "twice"
        if hole.numbers:
            self.holes.append(hole)
        self._places[publisher, number % KEYS] = number + KEYS, len(self.gaps)
        self.publications[publisher].received.add(number)
        self.frames += 1
        return None

    def _hole_before(self, publisher, key, end):
        start, gaps_before = self._places.get((publisher, key), (key, 0))
        return Hole(publisher, range(start, end, KEYS), self.gaps[gaps_before:])

    def has_passed(self, publication, number):
        """Whether it has had, of each of its keys, that frame or a later one."""
        ends = (self._hole_before(publication.number, key, 0).numbers.start for key in self.keys)
        return all(end - KEYS >= number for end in ends)

    def all_holes(self):
        """With those that no later frame has closed."""
        yield from self.holes
        for publication in self.publications.values():
            for key in self.keys:
                end = publication.settled_by(self.owed_until)
                yield self._hole_before(publication.number, key, end)
