"""What `compare` needs of a benchmark."""

from collections.abc import Callable
from typing import Any, NamedTuple

Figures = dict[str, float]


class Side(NamedTuple):
    time: Callable[[], Figures]  # Runs the work once. Among its figures is `throughput`.
    peak_megabytes: Callable[[], int]  # Runs it again, untimed.


class Sides(NamedTuple):
    lockstep: Side
    peer: Side
    about: dict[str, Any]
