"""Runs Lockstep and its Python peer in turn on the same work, and prints the ratio of speeds."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rouge_score.rouge_scorer import RougeScorer

from tools.twin.workload import Flags, Records, Workload, read_records, run, write_records


class Sides(NamedTuple):
    """Each runs the work once, and returns its throughput."""

    lockstep: Callable[[], float]
    peer: Callable[[], float]
    about: dict[str, Any]


@dataclass(frozen=True)
class Training:
    model: str
    corpus: str  # Under --data.
    flags: Flags
    untimed_steps: int
    timed_steps: int
    twin: str
    twin_options: Sequence[Flags]  # The twin takes whichever is fastest on this machine.

    def __call__(self, data: Path, folder: Path) -> Sides:
        speech = self.twin == "speech_train"
        end = self.untimed_steps + self.timed_steps
        # Audio is loaded ahead, so without further steps the last timed ones would load nothing.
        flags = {**self.flags, "max_steps": end + 2 if speech else end}
        workload = Workload(self.model, data / self.corpus, flags, folder)
        timed = workload.export()[self.untimed_steps : end]
        work = sum(
            e["seconds"] if speech else 1 for step in timed for examples in step for e in examples
        )

        def throughput(records: Records) -> float:
            if any(record.get("skipped") for record in records):
                sys.exit("a step was skipped, so the two sides did not do the same work")
            seconds = [record["timings"]["seconds"] for record in records]
            return float(work / (seconds[end - 1] - seconds[self.untimed_steps - 1]))

        def twin(options: Flags) -> float:
            return throughput(workload.run_twin(self.twin, options))

        options = max(self.twin_options, key=twin)
        unit = "audio seconds a second" if speech else "abstracts a second"
        about = {"unit": unit, "peer_options": options}
        return Sides(lambda: throughput(workload.run_lockstep()), lambda: twin(options), about)


def rouge(data: Path, folder: Path) -> Sides:
    """Lockstep's time is that of its whole process, and rouge-score's that of its loop alone."""
    papers = [
        paper for path in sorted(data.glob("scitldr-a/*.jsonl")) for paper in read_records(path)
    ]
    pairs = [("\n".join(p["target"][:2]), "\n".join(p["source"][:2])) for p in papers]
    flags: dict[str, object] = {"metric": "rouge", "bootstrap": 0, "json": True}
    for side, flag in enumerate(["ref", "hyp"]):
        flags[flag] = write_records(folder / flag, [{"text": pair[side]} for pair in pairs])
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"], use_stemmer=True)

    def throughput(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return len(pairs) / (time.perf_counter() - start)

    return Sides(
        lambda: throughput(lambda: run("eval/score", flags)),
        lambda: throughput(lambda: [scorer.score(*pair) for pair in pairs]),
        {"unit": "pairs a second"},
    )


def conformer(preset: str, corpus: str, seconds: float, untimed: int, timed: int) -> Training:
    loaders = [{"workers": 0}, {"workers": 1}]
    return Training(
        preset, corpus, {"micro_batch_seconds": seconds}, untimed, timed, "speech_train", loaders
    )


def t5(rl_weight: float, timed: int) -> Training:
    flags = {
        "micro_batch_examples": 8,
        "micro_batch_tokens": 10**6,
        "max_new_tokens": 48,
        "rl_weight": rl_weight,
    }
    options = [{"rl_weight": rl_weight, "attention": kind} for kind in ["eager", "sdpa"]]
    return Training(
        "google-t5/t5-small", "scitldr-a/train.jsonl", flags, 1, timed, "t5_train", options
    )


BENCHMARKS: dict[str, Callable[[Path, Path], Sides]] = {
    "conformer_tiny": conformer("conformer-tiny", "an4/train.jsonl", 24, 3, 20),
    "conformer_base": conformer("conformer-base", "librispeech-test/test.jsonl", 30, 2, 4),
    "t5_likelihood": t5(rl_weight=0, timed=2),
    "t5_self_critical": t5(rl_weight=0.99, timed=1),
    "rouge": rouge,
}


def measure(sides: Sides, pairs: int) -> dict[str, Any]:
    ours, peer = [], []
    for pair in range(pairs):
        ours.append(sides.lockstep())
        peer.append(sides.peer())
        print(f"pair {pair + 1}: {ours[-1]:.2f} and {peer[-1]:.2f}", file=sys.stderr)
    ratios = [a / b for a, b in zip(ours, peer, strict=True)]
    return {
        "speedup": statistics.median(ratios),
        "spread": [min(ratios), max(ratios)],
        "lockstep": statistics.median(ours),
        "peer": statistics.median(peer),
        **sides.about,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="holds an4/, librispeech-test/ and scitldr-a/"
    )
    parser.add_argument("--only", choices=BENCHMARKS, action="append", help="default: all")
    parser.add_argument("--pairs", type=int, default=5, help="runs of each side")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.pairs < 1:
        parser.error("--pairs must be at least 1")
    results = {}
    for name in options.only or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = measure(BENCHMARKS[name](options.data, Path(folder)), options.pairs)
    if options.json:
        print(json.dumps(results, indent=2))
        return
    for name, result in results.items():
        low, high = result["spread"]
        print(
            f"{name}: {result['speedup']:.2f} times the peer ({low:.2f} to {high:.2f}); "
            f"{result['lockstep']:.2f} against {result['peer']:.2f} {result['unit']}"
        )


if __name__ == "__main__":
    main()
