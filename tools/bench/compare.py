"""Runs Lockstep and a peer in turn on the same work, and prints the ratio of their speeds."""

import argparse
import json
import signal
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from tools.binaries import require
from tools.twin import inference_sides, scoring_sides, training_sides
from tools.twin.sides import Sides

TRAINING = training_sides.BENCHMARKS
# For each value of --against, the benchmarks that have such a peer.
NAMES = {
    "python": [*TRAINING, *scoring_sides.BENCHMARKS],
    "fastest": [*TRAINING, *inference_sides.BENCHMARKS],
    "one_rank": [*TRAINING],
    "one_thread": [*TRAINING],
    "build": [*TRAINING],
    "fp32": [*TRAINING],
    "unsharded": [*TRAINING],
    "fsdp": ["t5_likelihood"],
    "speechbrain": [name for name, training in TRAINING.items() if "conformer" in training.model],
    "losses": [name for name in TRAINING if name not in ["t5_self_critical", "wav2vec2_train"]],
}
LOSS_TOLERANCE = 1e-3


def measure(sides: Sides, pairs: int, with_memory: bool) -> dict[str, Any]:
    ours, peer = [], []
    for pair in range(pairs):
        ours.append(sides.lockstep.time())
        peer.append(sides.peer.time())
        speeds = f"{ours[-1]['throughput']:.2f} and {peer[-1]['throughput']:.2f}"
        print(f"pair {pair + 1}: {speeds}", file=sys.stderr)
    ratios = [a["throughput"] / b["throughput"] for a, b in zip(ours, peer, strict=True)]
    result = {
        "speedup": statistics.median(ratios),
        "spread": [min(ratios), max(ratios)],
        **sides.about,
    }
    for name, side, runs in [("lockstep", sides.lockstep, ours), ("peer", sides.peer, peer)]:
        result[name] = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        if with_memory:
            result[name]["peak_mb"] = side.peak_megabytes()
    return result


def describe(result: dict[str, Any]) -> str:
    if "loss_error" in result:
        last, worst = result["loss_error"], result["worst_loss_error"]
        return f"the losses differ by {last:.1e} in the last step and {worst:.1e} at most, relative"
    low, high = result["spread"]
    text = f"{result['speedup']:.2f} times the peer ({low:.2f} to {high:.2f}), in {result['unit']}"
    for side in ["lockstep", "peer"]:
        text += f"\n  {side}: " + ", ".join(f"{k} {v:.2f}" for k, v in result[side].items())
        if "machine_gflops" in result:
            options = result[f"{side}_options"]
            rate = result["machine_gflops"][options.get("precision", "fp32")]
            text += (
                f" ({result[side]['gflops'] / rate:.0%} of the machine's {rate}), with {options}"
            )
    return text


def run_benchmark(name: str, options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    if options.against == "losses":
        errors = TRAINING[name].loss_errors(options.data, folder)
        return {"loss_error": errors[-1], "worst_loss_error": max(errors)}
    if name in TRAINING:
        sides = TRAINING[name].sides(options.data, folder, options.against, options.other_train)
    elif name in inference_sides.BENCHMARKS:
        sides = inference_sides.BENCHMARKS[name].sides(options.data, folder)
    else:
        sides = scoring_sides.BENCHMARKS[name](options.data, folder)
    with_memory = options.against not in ["fastest", "one_rank", "one_thread", "build", "fp32"]
    return measure(sides, options.pairs, with_memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        help="holds an4/, asterisk-ru/, librispeech-test/, lj-long/, scitldr-a/ and wer-reference/",
    )
    parser.add_argument(
        "--only",
        choices=sorted({*NAMES["python"], *NAMES["fastest"]}),
        action="append",
        help="default: all",
    )
    parser.add_argument(
        "--against",
        choices=NAMES,
        default="python",
        help="python is in fp32, and fastest lets each side choose its precision; one_rank,"
        " one_thread, build, fp32 and unsharded are Lockstep itself; against unsharded and fsdp,"
        " Lockstep has --shard_model; losses compares losses in place of speeds",
    )
    parser.add_argument("--other_train", type=Path, help="the `train` of --against=build")
    parser.add_argument("--pairs", type=int, default=5, help="runs of each side")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.pairs < 1:
        parser.error("--pairs must be at least 1")
    if (options.against == "build") != (options.other_train is not None):
        parser.error("--against=build and --other_train go together")
    if not set(options.only or []) <= set(NAMES[options.against]):
        parser.error(f"--against={options.against} is for {', '.join(NAMES[options.against])}")
    # A timed run has a process group of its own, which only our clean-up ends.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = {}
    for name in options.only or NAMES[options.against]:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = run_benchmark(name, options, Path(folder))
        print(
            f"{name}: {describe(results[name])}",
            file=sys.stderr if options.json else sys.stdout,
            flush=True,
        )
    if options.json:
        print(json.dumps(results, indent=2))
    errors = [result.get("loss_error", 0) for result in results.values()]
    require(all(error <= LOSS_TOLERANCE for error in errors), "the losses agree")


if __name__ == "__main__":
    main()
