"""A model of a step's time. It prints a forecast for GPUs, or is checked on a slowed link."""

import argparse
import math
import os
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open

from tools.binaries import Flags, read_records, require, train_command
from tools.two_nodes import TwoNodes, isolate

BUCKET_BYTES = 10 << 20
# The Conformer uses each weight once for a frame, but those of its second convolution so often.
OUTPUT_BINS = 19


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


@dataclass(frozen=True)
class ShardedStep:
    """A step with --shard_model and exact sums. Times are seconds, and sizes count parameters."""

    turns: int  # A rank has so many micro-batches.
    forward: float  # Of one micro-batch, as is the next.
    backward: float
    rest: float  # It covers the update and the loading.
    blocks: int
    in_blocks: float
    outside_blocks: float
    block_share: float = 1  # The blocks take this share of a pass's time.

    def seconds(self, group: int, bandwidth: float, latency: float, on_link: int = 1) -> float:
        """The group's ranks hold one copy of the model, and `on_link` of them share a link.

        A gathered weight crosses that link once, but each rank's gradient crosses it on its own.
        """

        def sent(parameters: float) -> float:
            return (group - 1) / group * 4 * parameters / bandwidth

        # Blocks travel while their neighbours compute, apart from the first and the last.
        blocks, one = sent(self.in_blocks), sent(self.in_blocks) / self.blocks
        passes = self.forward + self.backward + (1 + on_link) * one
        for work, messages in [(self.forward, 1), (self.backward, 1 + on_link)]:
            passes += max(0, messages * (blocks - one) - self.block_share * work)
        rounds = 2 * self.blocks * math.log2(group) * latency
        outside = sent(self.outside_blocks)
        return self.turns * (passes + rounds + on_link * outside) + outside + self.rest

    def seconds_between(self, groups: int, group: int, bandwidth: float) -> float:
        """It follows the last pass, and `bandwidth` is one rank's."""
        return (
            2
            * (groups - 1)
            / groups
            * 8
            * (self.in_blocks + self.outside_blocks)
            / group
            / bandwidth
        )


def forecast_sharded(options: argparse.Namespace) -> None:
    """Each GPU has few micro-batches in a step, as in the recipes."""

    def seconds(gpus: int, group: int, turns: int, gigabits: float) -> float:
        micro_batch, parameters = options.micro_batch_ms / 1e3, options.parameters
        outside = options.late_share * parameters
        step = ShardedStep(
            turns,
            micro_batch / 3,
            micro_batch * 2 / 3,
            44 * parameters / group / 2e12,
            options.blocks,
            parameters - outside,
            outside,
            1 - options.late_share,
        )
        network = gigabits * 1e9 / 8
        within = (
            step.seconds(group, 200e9, 1e-4)
            if group <= 8
            else step.seconds(group, network, 1e-4, 8)
        )
        return within + step.seconds_between(gpus // group, group, network / 8)

    cases = [(turns, rate) for rate in options.gigabits for turns in [1, 4]]
    print("| GPUs | Group |", " | ".join(f"{n} each, {rate:g} Gbit/s" for n, rate in cases), "|")
    for gpus, group in [(1, 1), (8, 8), (32, 8), (32, 32)]:
        cells = [f"{seconds(gpus, group, *case) * 1e3:,.0f} ms" for case in cases]
        print(f"| {gpus} | {group} |", " | ".join(cells), "|")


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
    timings = {
        name: statistics.mean(s[name] for s in steps[1:]) for name in ["forward", "backward"]
    }
    return timings | {"step": (steps[-1]["seconds"] - steps[0]["seconds"]) / (len(steps) - 1)}


class Trial:
    """Runs `conformer-base` on two ranks, first over shared memory and then on the link."""

    def __init__(self, folder: Path, nodes: TwoNodes, flags: Flags) -> None:
        self.folder, self.nodes = folder, nodes
        corpus = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "trainer/demo/speech/train.jsonl")
        self.recipe = {"model": "conformer-base", "train": corpus, "device": "cpu", **flags}
        self.recipe |= {"max_steps": 5, "log_every": 1}
        out = Path(tempfile.mkdtemp(dir=folder))
        local = train_command({**self.recipe, "nproc": 2, "out": out})
        subprocess.run(local, check=True, stdout=subprocess.DEVNULL)
        self.timings = step_timings(out)
        weights = safe_open(out / "final/model.safetensors", "numpy")
        names = weights.keys()
        self.sizes = {name: math.prod(weights.get_slice(name).get_shape()) for name in names}

    def on_link(self, own: Flags) -> float:
        log = self.folder / "log"
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            ranks = self.nodes.start_ranks(1, [{**self.recipe, **own, "out": out}] * 2, log)
            require(all(rank.wait() == 0 for rank in ranks), log.read_text())
            return step_timings(Path(out))["step"]


def payload_rate(megabits: int) -> float:
    """Of each 1,514 bytes on the wire, TCP's payload is 1,448."""
    return megabits * 1e6 / 8 * 1448 / 1514


def check_sharded(folder: Path, nodes: TwoNodes, runs: int) -> None:
    print("| Micro-batches | Mbit/s | measured | model |")
    for turns in [1, 2]:
        trial = Trial(folder, nodes, {"micro_batches": 2 * turns, "shard_model": True})
        block_of = {name: re.match(r".*?\.\d+\.", name) for name in trial.sizes}
        in_blocks = sum(size for name, size in trial.sizes.items() if block_of[name])
        convolution = trial.sizes["subsampling.second.weight"]
        forward, backward, step = (trial.timings[name] for name in ["forward", "backward", "step"])
        model = ShardedStep(
            turns,
            forward / turns,
            backward / turns,
            step - forward - backward,
            len({block[0] for block in block_of.values() if block}),
            in_blocks,
            sum(trial.sizes.values()) - in_blocks,
            in_blocks / (sum(trial.sizes.values()) + (OUTPUT_BINS - 1) * convolution),
        )
        print(f"| {2 * turns} | shm | {step:.2f} s | {model} |")
        for megabits in [500, 2000]:
            nodes.limit_rate(megabits)
            measured = statistics.median(trial.on_link({}) for _ in range(runs))
            guess = model.seconds(2, payload_rate(megabits), 0)
            print(f"| {2 * turns} | {megabits} | {measured:.2f} s | {guess:.2f} s |", flush=True)


def check(folder: Path, nodes: TwoNodes, pairs: int) -> None:
    trial = Trial(folder, nodes, {"micro_batches": 2})
    on_link, timings, size = trial.on_link, trial.timings, 8 * sum(trial.sizes.values())
    model = Step(timings["step"], timings["backward"], size)
    print(f"{model}\n| Mbit/s | flat: measured, model | buckets: measured, model | shorter by |")
    for megabits in [500, 1000, 2000]:
        nodes.limit_rate(megabits)
        runs = [(on_link({"bucket_mb": 0}), on_link({"bucket_mb": 10})) for _ in range(pairs)]
        flat, buckets = map(statistics.median, zip(*runs, strict=True))
        gains = ", ".join(f"{1 - second / first:.0%}" for first, second in runs)
        bandwidth = payload_rate(megabits)
        guesses = [model.seconds(2, bandwidth, 0, overlaps) for overlaps in [False, True]]
        print(
            f"| {megabits} | {flat:.2f} s, {guesses[0]:.2f} s",
            f"| {buckets:.2f} s, {guesses[1]:.2f} s | {gains} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="measure, in network namespaces")
    parser.add_argument("--sharded", action="store_true", help="model a run with --shard_model")
    parser.add_argument("--blocks", type=int, default=12)
    parser.add_argument("--pairs", type=int, default=3, help="of runs, for each rate")
    parser.add_argument("--parameters", type=float, default=60.5e6)
    parser.add_argument("--late_share", type=float, default=0.27, help="a tied embedding's share")
    parser.add_argument("--micro_batches", type=int, default=256)
    parser.add_argument("--micro_batch_ms", type=float, default=50, help="on one GPU")
    parser.add_argument("--gigabits", type=float, nargs="+", default=[100, 800], help="of a node")
    options = parser.parse_args()
    if not options.check:
        (forecast_sharded if options.sharded else forecast)(options)
        return
    isolate()
    with tempfile.TemporaryDirectory() as folder, TwoNodes() as nodes:
        (check_sharded if options.sharded else check)(Path(folder), nodes, options.pairs)


if __name__ == "__main__":
    main()
