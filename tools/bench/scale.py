"""Measures start-up time and memory on large corpora, and memory over a long run."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tools.binaries import Flags, read_records, run, train_command


def write_manifest(source: Path, size: int, path: Path) -> None:
    """Lists the source's recordings again and again, under new ids."""
    records = read_records(source)
    with path.open("w") as file:
        for number in range(size):
            record = records[number % len(records)]
            audio = str(source.parent.resolve() / record["audio_filepath"])
            line = {"id": f"utterance-{number}", "audio_filepath": audio, "text": record["text"]}
            file.write(json.dumps(line) + "\n")


def seconds_and_peak_mb(flags: Flags) -> tuple[float, float]:
    start = time.perf_counter()
    process = subprocess.Popen(train_command(flags), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("train failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True, help="a manifest of short clips")
    source = parser.parse_args().train
    flags = {"nproc": 1, "device": "cpu", "micro_batches": 1, "micro_batch_seconds": 8}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size, slices in [(10**4, 1), (10**5, 1), (10**6, 1), (10**6, 10)]:
            write_manifest(source, size, folder / "train.jsonl")
            out = folder / f"{size}-{slices}"
            own = {"train": folder / "train.jsonl", "data_slices": slices, "out": out}
            seconds, peak = seconds_and_peak_mb(flags | own | {"max_steps": 1})
            print(
                f"{size:9,} utterances, {slices:2} slices:",
                f"{seconds:.1f} s to the end of step 1, peak {peak:.0f} MB",
                flush=True,
            )
        long = {"train": source, "dev": source.with_name("dev.jsonl"), "out": folder / "long"}
        run("trainer/train", flags | long | {"max_steps": 4000, "eval_every": 200})
        for record in read_records(folder / "long/metrics.jsonl"):
            if record["split"] == "train" and record["step"] % 250 == 0:
                print(f"step {record['step']:4}: {record['timings']['memory_mb']} MB")


if __name__ == "__main__":
    main()
