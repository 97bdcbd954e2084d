"""Holds the clients' journals against what was done to the mesh. It touches no process."""

import enum
from collections import Counter
from dataclasses import dataclass, field

UNREACHABLE_AFTER_S = 2
SESSION_WAIT_S = 3
LATE_NEWS_S = 2


class MayLose(enum.IntEnum):
    NOTHING = 0
    UNFLUSHED = 1
    ANYTHING = 2


@dataclass
class Episode:
    """Some faults and their repair. Gateways are given by their node ids."""

    began: float  # All that was published before had arrived, or was lost, before the faults.
    struck: float = 0
    ended: float = 0  # Every subscriber had fresh frames from every gateway again.
    crashed: set = field(default_factory=set)  # With those whose drain was cut short.
    drained: set = field(default_factory=set)
    apart: set = field(default_factory=set)  # Frozen pairs that may have had no path.

    def may_lose(self, origin, destination, is_durable=False):
        """However long they are apart, only a gateway's end loses anything."""
        if destination in self.crashed | self.drained and not is_durable:
            return MayLose.ANYTHING
        return MayLose.UNFLUSHED if origin in self.crashed else MayLose.NOTHING

    def may_fail_flush(self, origin, outcome):
        is_apart = any(origin in pair for pair in self.apart)
        if outcome == "held":
            was_long = self.ended - self.struck >= UNREACHABLE_AFTER_S
            return bool(self.crashed or self.drained) or (is_apart and was_long)
        return bool(self.crashed) or (is_apart and bool(self.drained)) or any(
            origin in pair and self.may_lose(origin, *(pair - {origin})) for pair in self.apart
        )


class Checker:
    def __init__(self, episodes, publications, receptions):
        self.episodes, self.publications = episodes, publications
        self.broken = []  # The promises, one sentence each.
        self.tally = Counter(
            f"outages that may lose {episode.may_lose(*pair).name.lower()}"
            for episode in episodes
            for pair in episode.apart
        )
        for publication in publications.values():
            self._check_flushes(publication)
        for reception in receptions:
            self.broken += reception.wrongs
            self.tally["frames received"] += reception.frames
            for gap in reception.gaps:
                self._check_gap(reception, gap)
            for hole in reception.all_holes():
                self._check_hole(reception, hole)

    def _during(self, first, last):
        return [e for e in self.episodes if e.began <= last and first <= e.ended]

    def _may_lose(self, origin, reception, moment):
        episodes = self._during(moment, moment)
        allowed = (e.may_lose(origin, reception.gateway, reception.durable) for e in episodes)
        return max(allowed, default=MayLose.NOTHING)

    def _check_flushes(self, publication):
        self.tally["frames published"] += len(publication.times)
        since = answered_at = publication.times[0] if publication.times else 0
        for flush in publication.flushes:
            self.tally[f"flushes {flush.outcome}"] += 1
            episodes = self._during(since, flush.at)
            # A failure may answer a flush that timed out, and leave later frames to the next.
            since, answered_at = flush.at if flush.outcome == "ok" else answered_at, flush.at
            if flush.outcome != "ok" and not any(
                episode.may_fail_flush(publication.gateway, flush.outcome) for episode in episodes
            ):
                self.broken.append(
                    f"a flush of publisher {publication.number} on {publication.gateway} "
                    f"failed without cause: {flush}"
                )

    def _check_gap(self, reception, gap):
        self.tally[f"gaps {gap.cause}"] += 1
        if reception.may_drop and gap.cause in ("too_slow", "congested"):
            return
        # The news of a crash waits behind the frames that the crashed run had stored.
        episodes = self._during(gap.at - LATE_NEWS_S, gap.at)
        if gap.cause == "origin_lost" and any(gap.origin in each.crashed for each in episodes):
            return
        if not self._may_lose(gap.origin or reception.gateway, reception, gap.at):
            self.broken.append(f"{reception.name} got a gap without cause: {gap}")

    def _owed_from(self, reception, origin):
        """A gateway that a new subscription did not reach has it once the mesh has converged."""
        moment, pair = reception.subscribed_at, frozenset({origin, reception.gateway})
        episodes = self._during(moment, moment)
        ends = [e.ended for e in episodes if origin in reception.unconfirmed or pair in e.apart]
        return max(ends, default=moment)

    def _check_hole(self, reception, hole):
        publication = self.publications[hole.publisher]
        first = publication.first_after(self._owed_from(reception, publication.gateway))
        not_owed = len(range(hole.numbers.start, first, hole.numbers.step))
        missed = hole.numbers[not_owed:]
        self.tally["frames missed"] += len(missed)
        causes = {gap.cause for gap in hole.gaps if gap.origin in ("", publication.gateway)}
        for number in missed:
            if wrong := self._judge_loss(reception, publication, number, causes):
                self.broken.append(
                    f"{reception.name} missed frame {number} of publisher {publication.number} on "
                    f"{publication.gateway}, published at {publication.times[number]:.3f}, {wrong}"
                )
                return

    def _judge_loss(self, reception, publication, number, gap_causes):
        if reception.may_drop and gap_causes & {"too_slow", "congested"}:
            return None
        may_lose = self._may_lose(publication.gateway, reception, publication.times[number])
        outcome = publication.outcome(number)
        if may_lose == MayLose.NOTHING:
            return "while both gateways ran"
        if may_lose == MayLose.UNFLUSHED and outcome == "ok":
            return "though its flush succeeded"
        # No gateway can tell of a frame that never reached one. Its publisher is told instead.
        if not gap_causes and (outcome != "disconnected" or number in publication.received):
            return "and was not told"
        return None
