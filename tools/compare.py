"""Trains with Lockstep and with its PyTorch DDP twin in turn, and prints the ratio of speeds."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from tools.twin.workload import Records, Workload


class Benchmark(NamedTuple):
    preset: str
    corpus: str  # Under --data.
    micro_batch_seconds: float
    untimed_steps: int
    timed_steps: int


BENCHMARKS = {
    "conformer_tiny": Benchmark("conformer-tiny", "an4/train.jsonl", 24, 3, 20),
    "conformer_base": Benchmark("conformer-base", "librispeech-test/test.jsonl", 30, 2, 4),
}


def measure(benchmark: Benchmark, data: Path, pairs: int, folder: Path) -> dict[str, Any]:
    untimed = benchmark.untimed_steps
    end = untimed + benchmark.timed_steps
    # Loaders work ahead, so without these steps the last timed ones would load nothing.
    steps = end + 2
    workload = Workload(
        benchmark.preset, data / benchmark.corpus, benchmark.micro_batch_seconds, steps, folder
    )
    plan = workload.export()
    audio_seconds = sum(
        clip["seconds"] for step in plan[untimed:end] for clips in step for clip in clips
    )

    def throughput(records: Records) -> float:
        if any(record.get("skipped") for record in records):
            sys.exit("a step was skipped, so the two sides did not do the same work")
        return float(
            audio_seconds / (records[end - 1]["seconds"] - records[untimed - 1]["seconds"])
        )

    # The twin loads its data in whichever way is faster on this machine.
    workers = max([0, 1], key=lambda count: throughput(workload.run_twin(count)))
    ours, peer = [], []
    for pair in range(pairs):
        ours.append(throughput(workload.run_lockstep()))
        peer.append(throughput(workload.run_twin(workers)))
        print(f"pair {pair + 1}: {ours[-1]:.1f} and {peer[-1]:.1f}", file=sys.stderr)
    ratios = [a / b for a, b in zip(ours, peer, strict=True)]
    return {
        "speedup": statistics.median(ratios),
        "spread": [min(ratios), max(ratios)],
        "lockstep": statistics.median(ours),
        "peer": statistics.median(peer),
        "unit": "audio seconds a second",
        "peer_loader_workers": workers,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds an4/ and librispeech-test/")
    parser.add_argument("--only", choices=BENCHMARKS, action="append", help="default: all")
    parser.add_argument("--pairs", type=int, default=5, help="runs of each side")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.pairs < 1:
        parser.error("--pairs must be at least 1")
    results = {}
    for name in options.only or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = measure(BENCHMARKS[name], options.data, options.pairs, Path(folder))
    if options.json:
        print(json.dumps(results, indent=2))
        return
    for name, result in results.items():
        low, high = result["spread"]
        print(
            f"{name}: {result['speedup']:.2f} times PyTorch DDP ({low:.2f} to {high:.2f}); "
            f"{result['lockstep']:.1f} against {result['peer']:.1f} {result['unit']}"
        )


if __name__ == "__main__":
    main()
