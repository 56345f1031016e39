"""Measures each rank's peak memory (PSS) with and without --shard_optimizer."""

import argparse
import contextlib
import filecmp
import re
import subprocess
import tempfile
import time
from pathlib import Path

from tools.twin.workload import Flags, require, train_command


def peak_megabytes(flags: Flags) -> list[int]:
    launcher = subprocess.Popen(train_command(flags), stdout=subprocess.DEVNULL)
    peaks: dict[int, int] = {}
    while launcher.poll() is None:
        with contextlib.suppress(OSError):
            for pid in (
                Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
            ):
                usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
                for kibibytes in re.findall(r"^Pss: +(\d+)", usage, re.MULTILINE):
                    peaks[int(pid)] = max(peaks.get(int(pid), 0), int(kibibytes) * 1024)
        time.sleep(0.05)
    require(launcher.returncode == 0, "train")
    return [round(peak / 1e6) for peak in peaks.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True, help="a corpus of summaries")
    flags = {"train": parser.parse_args().train, "model": "google-t5/t5-small", "device": "cpu"}
    flags |= {"nproc": 4, "micro_batches": 4, "micro_batch_tokens": 1024}
    flags |= {"max_steps": 4, "checkpoint_every": 2}
    for backend in ["shm", "gloo"]:
        with tempfile.TemporaryDirectory() as folder:
            outs = [Path(folder, name) for name in ["whole", "sharded"]]
            whole, sharded = (
                peak_megabytes(flags | {"backend": backend, "shard_optimizer": shards, "out": out})
                for shards, out in zip([False, True], outs, strict=True)
            )
            for name in ["model.safetensors", "optimizer.safetensors"]:
                first, second = (out / "checkpoints/step-4" / name for out in outs)
                require(filecmp.cmp(first, second, shallow=False), f"{name} differs")
        saved = [before - after for before, after in zip(whole, sharded, strict=True)]
        print(f"{backend}: MB by rank {whole}, sharded {sharded}, less by {saved}", flush=True)


if __name__ == "__main__":
    main()
