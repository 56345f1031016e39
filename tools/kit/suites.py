"""The parts of the kit that run Lockstep's own tests."""

import os
import re
from collections.abc import Collection

from tools.kit.runner import PartError, Runner


def run_suite(
    runner: Runner, program: str, selection: str, *arguments: object, most_shards: int = 12
) -> str:
    """Runs the selected tests in several processes, most of whose time goes into starting CUDA."""
    shards = min(most_shards, len(os.sched_getaffinity(0)))
    if runner.gpu_bytes:
        shards = max(1, min(shards, runner.gpu_bytes >> 32))  # Each may start three ranks.
    command = [runner.kit / "tests" / program, f"--gtest_filter={selection}", *arguments]
    sharding = [
        {"GTEST_TOTAL_SHARDS": str(shards), "GTEST_SHARD_INDEX": str(index)}
        for index in range(shards)
    ]
    output = "".join(runner.run_together([(command, variables) for variables in sharding]))
    runner.notes += sorted(re.findall(r"^figure: (.*)", output, re.MULTILINE))
    passed = output.count("[       OK ]")
    if passed == 0:
        raise PartError("FAILED", f"no test matches {selection}")
    skipped = sum(map(int, re.findall(r"\[  SKIPPED \] (\d+) test", output)))
    return f"{passed} tests" + (f", and {skipped} skipped" if skipped else "")


def kernels(runner: Runner) -> str:
    """In one process, which fills the caches of the disk and of the driver for all later ones."""
    return run_suite(
        runner, "kernels", "Gpu*" if runner.device == "cuda" else "Cpu*", most_shards=1
    )


def collectives(runner: Runner) -> str:
    return run_suite(runner, "collectives", "Gpu*" if runner.device == "cuda" else "Cpu*gloo3")


def conformance(runner: Runner, test: str, rehearsed: Collection[str] = ()) -> str:
    """A rehearsal takes only the cases in `rehearsed`, if it names any."""
    flagfiles = sorted((runner.kit / "source/trainer/conformance").glob("*.flags"))
    if rehearsed and runner.device == "cpu":
        flagfiles = [path for path in flagfiles if path.stem in rehearsed]
    return run_suite(runner, "conformance", f"*.{test}*", "--lora", "--sharding", *flagfiles)
