"""Samples the memory of running processes. That slows them, so such runs are not timed."""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from tools.binaries import Command, require


def sizes_under(pid: int) -> dict[int, int]:
    """The proportional set size (PSS) of a process and of each descendant, in bytes."""
    sizes = {}
    with contextlib.suppress(OSError):
        usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
        sizes[pid] = 1024 * sum(map(int, re.findall(r"^Pss: +(\d+)", usage, re.MULTILINE)))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                sizes |= sizes_under(int(child))
    return sizes


def samples(child: int, seconds: float = 0.05) -> Iterator[dict[int, int]]:
    """Until that child of this process ends. It is left for the caller to wait for."""
    while os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        yield sizes_under(child)
        time.sleep(seconds)


def peak_megabytes(child: int, seconds: float = 0.05) -> int:
    """Of all the processes together."""
    return round(max((sum(sizes.values()) for sizes in samples(child, seconds)), default=0) / 1e6)


def peak_of(command: Command, seconds: float = 0.05) -> int:
    """Runs the command, which must succeed, and returns its peak in megabytes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    peak = peak_megabytes(process.pid, seconds)
    require(process.wait() == 0, command[0])
    return peak
