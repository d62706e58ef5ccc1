"""Which size to try next, and for how long.

Each round cuts the last student that held. Picking the best of many would flatter it, so the
order is fixed and the second miss ends the search: a model over the budget then has at most two
chances, of 1 in 20 each, to pass by luck. The kept-aside texts steer nothing else. Time that is
then left trains the chosen student further, which only brings it nearer the original.
"""

import math

from msgspec import Struct

from ernie_build.compress.judging import Measure

# What a cut leaves of the work. A miss shows that the limit is near, so later cuts are smaller.
_STEP, _STEP_AFTER_MISS = 0.707, 0.841
_SMALLEST_SHARE = 0.04
_MOST_MISSES = 2
# The first cuts do little harm, so their rounds are the shortest.
_FULL_LENGTH_FROM = 4


class Round(Struct, frozen=True):
    shape: str
    # Of the original's estimated work.
    share: float
    # Over the original in fp32; None for a backend that cannot be timed where it is built.
    speed_up: float | None
    megabytes: float
    # Empty if its answers were not finite.
    measures: list[Measure]

    @property
    def holds(self) -> bool:
        return bool(self.measures) and all(each.holds for each in self.measures)


def next_share(rounds: list[Round]) -> float | None:
    """None once the search is over."""
    held = [each.share for each in rounds if each.holds]
    misses = len(rounds) - len(held)
    share = min(held, default=1) * (_STEP_AFTER_MISS if misses else _STEP)
    return share if misses < _MOST_MISSES and share > _SMALLEST_SHARE else None


def training_seconds(rounds: list[Round], left: float, overhead: float) -> float | None:
    """`overhead` is what a round takes beside its training. None if no other round fits."""
    if rounds and left < 2 * overhead:
        return None
    if all(each.holds for each in rounds):
        to_come = math.log(_SMALLEST_SHARE / (rounds[-1].share if rounds else 1), _STEP)
        numbers = range(len(rounds) + 1, len(rounds) + 1 + max(1, int(to_come)))
        lengths = [min(number, _FULL_LENGTH_FROM) for number in numbers]
        length = left * lengths[0] / sum(lengths)
    else:
        length = left / 2
    seconds = max(length - overhead, overhead / 4)
    # What would be too little for another round goes to this one.
    return seconds if left - seconds >= 3 * overhead else _all_of(left, overhead)


def finishing_seconds(trained: float, left: float, overhead: float) -> float | None:
    """For a chosen student that has had `trained` seconds. None if it would gain little."""
    seconds = _all_of(left, overhead)
    return seconds if seconds > max(trained, overhead) else None


def _all_of(left: float, overhead: float) -> float:
    return max(0, left - 1.5 * overhead)
