"""What a benchmark reports, and how it makes itself known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .rig import Rig

SBX = "sbx"


@dataclass(frozen=True)
class Target:
    """sbx's figure is at most `limit` times that of `against`, or at most `limit` itself."""

    limit: float
    against: str | None = None


@dataclass(frozen=True)
class Row:
    """Less is better. `figures` holds SBX; the first of the others is the baseline."""

    work: str
    figures: dict[str, float]
    target: Target
    unit: str = "s"
    requests: int | None = None  # FUSE requests for one round

    @property
    def baseline(self) -> str | None:
        return next((name for name in self.figures if name != SBX), None)

    @property
    def score(self) -> float | None:
        """What the target limits. None if the peer that it names was not measured."""
        if self.target.against is None:
            return self.figures[SBX]
        other = self.figures.get(self.target.against)
        return self.figures[SBX] / other if other else None


Benchmark = Callable[[Rig], Iterator[Row]]
BENCHMARKS: dict[str, Benchmark] = {}


def benchmark(name: str) -> Callable[[Benchmark], Benchmark]:
    """Registers a function under `name`, which is SUBJECT.WORD."""

    def register(function: Benchmark) -> Benchmark:
        BENCHMARKS[name] = function
        return function

    return register
