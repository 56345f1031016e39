"""Runs the kit's parts in turn. One that fails or hangs does not stop the others."""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tools.kit import machine, report, suites
from tools.kit.benchmarks import BENCHMARKS
from tools.kit.report import Outcome
from tools.kit.runner import PartError, Runner
from tools.kit.speed import Comparison

SECONDS = 520  # That leaves time to stop the last part within nine minutes.
ONE_GPU = "With one GPU, NCCL has a single rank, so none of its exchanges is checked."
REHEARSAL = (
    "**A rehearsal on the CPU with tiny models. It shows nothing about a GPU or about speed.**"
)


class Part(NamedTuple):
    name: str
    # It may take twice this share of the whole time, or its share of what is left if that is more.
    # Each later part keeps at least half of its own.
    share: float
    run: Callable[[Runner], str]  # Returns a remark, or raises PartError.


def all_parts(comparisons: list[Comparison]) -> list[Part]:
    # The gradients show that the kit has each case's files, so the longer parts rehearse two cases.
    longer = partial(suites.conformance, rehearsed=["conformer", "t5"])
    return [
        Part("kernels", 25, suites.kernels),
        Part("collectives", 30, suites.collectives),
        Part("gradients", 40, partial(suites.conformance, test="Gradients")),
        Part("same bits", 80, partial(longer, test="SameBits")),
        Part("LoRA", 30, partial(longer, test="Lora")),
        Part("sharding", 30, partial(longer, test="AShardedModel")),
        Part("evaluate and predict", 50, partial(longer, test="Evaluates")),
        *(Part(f"{c.name}: loss", 20, c.compare_losses) for c in comparisons),
        *(Part(f"{c.name}: Lockstep", 20, c.time_lockstep) for c in comparisons),
        *(
            Part(f"{c.name}: eager twin", 20, partial(c.time_twin, mode="eager"))
            for c in comparisons
        ),
        *(
            Part(f"{c.name}: compiled twin", 45, partial(c.time_twin, mode="compiled"))
            for c in comparisons
        ),
    ]


def run_parts(parts: list[Part], runner: Runner, end: float) -> Iterator[Outcome]:
    unit = (end - time.monotonic()) / sum(part.share for part in parts)
    for index, part in enumerate(parts):
        start = time.monotonic()
        later = sum(other.share for other in parts[index + 1 :])
        seconds = part.share * max(2 * unit, (end - start) / (part.share + later))
        runner.deadline = min(start + seconds, end - unit * later / 2)
        result, remark = "passed", ""
        details: tuple[str, ...] = ()
        try:
            remark = part.run(runner)
        except PartError as error:
            result, details = error.args[0], error.args[1:]
        except Exception:
            result, details = "FAILED", (traceback.format_exc(),)
        yield Outcome(part.name, time.monotonic() - start, result, remark, details)


def main(kit: Path, description: str) -> int:
    start = time.monotonic()
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses")
    parser.add_argument("--report", type=Path, default=Path("lockstep-gpu-report.md"))
    parser.add_argument("--only", default="", help="the parts whose names hold this text")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="for all parts together")
    parser.add_argument(
        "--link_only", action="store_true", help="make bin/ work, and check nothing"
    )
    options = parser.parse_args()
    comparisons = [Comparison(name) for name in BENCHMARKS]
    parts = [part for part in all_parts(comparisons) if options.only in part.name]
    if not parts:
        parser.error(f"no part's name holds {options.only!r}")
    release = machine.link_pytorch(kit)
    if options.link_only:
        return 0
    gpus = machine.list_gpus() if options.device == "cuda" else []
    if options.device == "cuda" and not gpus:
        sys.exit("error: PyTorch finds no GPU; --device=cpu rehearses without one")
    about = [
        (kit / "version.txt").read_text().strip(),
        f"PyTorch {release}",
        *machine.describe(gpus),
    ]
    about += {0: [REHEARSAL], 1: [ONE_GPU]}.get(len(gpus), [])

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the commands are ended.
    with tempfile.TemporaryDirectory(prefix="lockstep-kit-", ignore_cleanup_errors=True) as work:
        runner = Runner(kit, Path(work), options.device, gpus[0][1] if gpus else 0)
        outcomes = [Outcome(part.name, 0, "not run") for part in parts]
        report.write(options.report, about, outcomes, comparisons, runner)
        for index, outcome in enumerate(run_parts(parts, runner, start + options.seconds)):
            print(f"{outcome.part}: {outcome.result} in {outcome.seconds:.0f} s", flush=True)
            outcomes[index] = outcome
            report.write(options.report, about, outcomes, comparisons, runner)
    print("\n" + options.report.read_text(encoding="utf-8"))
    print(f"That is {options.report}, after {time.monotonic() - start:.0f} s.")
    # On a GPU's machine, a twin may lack a compiler or the time, which is no fault of Lockstep's.
    counted = [o for o in outcomes if not (gpus and o.part.endswith("twin"))]
    return 0 if all(outcome.result == "passed" for outcome in counted) else 1
