"""Measurements with their spread, and the targets that they meet or miss."""

import random
import statistics
from collections.abc import Sequence
from typing import Literal, Self

import msgspec

_RESAMPLES = 1000


class Figure(msgspec.Struct, frozen=True):
    value: float
    low: float
    high: float

    @classmethod
    def mean_of(cls, rounds: Sequence[float]) -> "Figure":
        """For CPU time, where a median would hide the collections of garbage that fall into a few rounds."""
        return cls(statistics.mean(rounds), min(rounds), max(rounds))

    @classmethod
    def exact(cls, value: float) -> Self:
        return cls(value, value, value)

    @classmethod
    def of_rounds(cls, rounds: Sequence[float]) -> Self:
        """The median, between the least and the greatest."""
        return cls(statistics.median(rounds), min(rounds), max(rounds))

    @classmethod
    def percentile(cls, samples: Sequence[float], percent: int) -> Self:
        """With its 90 % bootstrap interval."""
        draw = random.Random(0)
        resampled = [_percentile(draw.choices(samples, k=len(samples)), percent) for _ in range(_RESAMPLES)]
        return cls(_percentile(samples, percent), _percentile(resampled, 5), _percentile(resampled, 95))

    def __truediv__(self, other: "Figure") -> "Figure":
        """The spread sets each side's worst against the other's best."""
        return Figure(self.value / other.value, self.low / other.high, self.high / other.low)


class Target(msgspec.Struct, frozen=True):
    relation: Literal["at least", "at most", "under"]
    bound: float

    def holds(self, value: float) -> bool:
        return {"at least": value >= self.bound, "at most": value <= self.bound, "under": value < self.bound}[
            self.relation
        ]


class Row(msgspec.Struct, frozen=True, kw_only=True):
    work: str
    unit: str
    ours: Figure
    peer_name: str = ""
    peer: Figure | None = None
    ratio: Figure | None = None
    target: Target | None = None
    """For the ratio, or for `ours` where there is none."""

    @property
    def met(self) -> bool | None:
        return self.target.holds((self.ratio or self.ours).value) if self.target else None


def compared(work: str, unit: str, ours: Figure, peer_name: str, peer: Figure, target: Target | None = None) -> Row:
    """A row whose ratio is ours to the peer's."""
    return Row(work=work, unit=unit, ours=ours, peer_name=peer_name, peer=peer, ratio=ours / peer, target=target)


def _percentile(samples: Sequence[float], percent: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[percent - 1]
