"""A model of a step's time. It prints a forecast for GPUs, or is checked on a slowed link."""

import argparse
import math
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open

from tools.binaries import Flags, read_records, require, train_command
from tools.two_nodes import TwoNodes, isolate

BUCKET_BYTES = 10 << 20


@dataclass(frozen=True)
class Step:
    work: float  # Seconds of a rank's micro-batches and its update.
    last_backward: float
    gradient_bytes: float
    late_share: float = 0  # Of those bytes: what is ready only when the pass ends.

    def seconds(self, ranks: int, bandwidth: float, latency: float, overlaps: bool = True) -> float:
        buckets = math.ceil(self.gradient_bytes / BUCKET_BYTES) if overlaps else 1
        transfer = 2 * (ranks - 1) / ranks * self.gradient_bytes / bandwidth
        reduction = transfer + buckets * 2 * math.log2(ranks) * latency
        late = max(self.late_share, 1 / buckets)
        hidden = min((1 - late) * reduction, (1 - 1 / buckets) * self.last_backward)
        return self.work + reduction - hidden


def forecast(options: argparse.Namespace) -> None:
    def seconds(gpus: int, bytes_per_number: int, gigabits: float) -> float:
        step = Step(
            work=math.ceil(options.micro_batches / gpus) * options.micro_batch_ms / 1e3
            + 44 * options.parameters / 2e12,
            last_backward=2 / 3 * options.micro_batch_ms / 1e3,
            gradient_bytes=bytes_per_number * options.parameters,
            late_share=options.late_share,
        )
        return step.seconds(gpus, 200e9 if gpus <= 8 else gigabits * 1e9 / 8, 10e-6)

    cases = [(size, rate) for rate in options.gigabits for size in [8, 4]]
    names = [f"{'exact' if size == 8 else 'fp32'}, {rate:g} Gbit/s" for size, rate in cases]
    print("| GPUs |", " | ".join(names), "|")
    for gpus in [1, 8, 16, 32, 64, 128, 256]:
        cells = []
        for case in cases:
            step = seconds(gpus, *case)
            cells.append(f"{step * 1e3:,.0f} ms ({seconds(1, *case) / step / gpus:.0%})")
        print(f"| {gpus} |", " | ".join(cells), "|")


def step_timings(out: Path) -> dict[str, float]:
    """Means over the steps after the first."""
    steps = [record["timings"] for record in read_records(out / "metrics.jsonl")]
    return {
        "step": (steps[-1]["seconds"] - steps[0]["seconds"]) / (len(steps) - 1),
        "backward": statistics.mean(step["backward"] for step in steps[1:]),
    }


def check(folder: Path, nodes: TwoNodes, pairs: int) -> None:
    recipe = {
        "model": "conformer-base",
        "train": Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "trainer/demo/speech/train.jsonl"),
        "device": "cpu",
        "micro_batches": 2,
        "max_steps": 5,
        "log_every": 1,
    }

    def on_link(own: Flags) -> float:
        with tempfile.TemporaryDirectory(dir=folder) as out:
            ranks = nodes.start_ranks(1, [{**recipe, **own, "out": out}] * 2, folder / "log")
            require(all(rank.wait() == 0 for rank in ranks), (folder / "log").read_text())
            return step_timings(Path(out))["step"]

    local = train_command({**recipe, "nproc": 2, "out": folder / "local"})
    subprocess.run(local, check=True, stdout=subprocess.DEVNULL)
    timings = step_timings(folder / "local")
    weights = safe_open(folder / "local/final/model.safetensors", "numpy")
    names = weights.keys()
    size = 8 * sum(math.prod(weights.get_slice(name).get_shape()) for name in names)
    model = Step(timings["step"], timings["backward"], size)
    print(f"{model}\n| Mbit/s | flat: measured, model | buckets: measured, model | shorter by |")
    for megabits in [500, 1000, 2000]:
        nodes.limit_rate(megabits)
        runs = [(on_link({"bucket_mb": 0}), on_link({"bucket_mb": 10})) for _ in range(pairs)]
        flat, buckets = map(statistics.median, zip(*runs, strict=True))
        gains = ", ".join(f"{1 - second / first:.0%}" for first, second in runs)
        # Of each 1,514 bytes on the wire, TCP's payload is 1,448.
        bandwidth = megabits * 1e6 / 8 * 1448 / 1514
        guesses = [model.seconds(2, bandwidth, 0, overlaps) for overlaps in [False, True]]
        print(
            f"| {megabits} | {flat:.2f} s, {guesses[0]:.2f} s",
            f"| {buckets:.2f} s, {guesses[1]:.2f} s | {gains} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="measure, in network namespaces")
    parser.add_argument("--pairs", type=int, default=3, help="of runs, for each rate")
    parser.add_argument("--parameters", type=float, default=60.5e6)
    parser.add_argument("--late_share", type=float, default=0.27, help="a tied embedding's share")
    parser.add_argument("--micro_batches", type=int, default=256)
    parser.add_argument("--micro_batch_ms", type=float, default=50, help="on one GPU")
    parser.add_argument("--gigabits", type=float, nargs="+", default=[100, 800], help="of a node")
    options = parser.parse_args()
    if not options.check:
        forecast(options)
        return
    isolate()
    with tempfile.TemporaryDirectory() as folder, TwoNodes() as nodes:
        check(Path(folder), nodes, options.pairs)


if __name__ == "__main__":
    main()
