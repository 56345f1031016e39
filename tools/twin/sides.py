"""What `compare` needs of a benchmark."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tools.binaries import Flags, require

Figures = dict[str, float]
Choices = Mapping[str, Sequence[object]]  # The values that a side may give each of its options.


class Side(NamedTuple):
    time: Callable[[], Figures]  # Runs the work once. Among its figures is `throughput`.
    peak_megabytes: Callable[[], int]  # Runs it again, untimed.


class Sides(NamedTuple):
    lockstep: Side
    peer: Side
    about: dict[str, Any]


def fastest(choices: Choices, speed_of: Callable[[Flags], float]) -> Flags:
    """Starts with each first value, and tries the others in turn, with the earlier winners.

    A setting that fails loses, as when PyTorch cannot compile a model.
    """

    def speed(options: Flags) -> float:
        try:
            found = speed_of(options)
        except SystemExit as failure:
            print(f"{options}: {failure}", file=sys.stderr)
            return 0
        print(f"{options}: {found:.2f}", file=sys.stderr)
        return found

    best = {name: values[0] for name, values in choices.items()}
    others = [{name: value} for name, values in choices.items() for value in values[1:]]
    if not others:
        return best
    best_speed = speed(best)
    require(best_speed > 0, f"the first setting, {best}")
    for other in others:
        if (other_speed := speed(best | other)) > best_speed:
            best, best_speed = best | other, other_speed
    return best
