"""Measures each rank's peak memory (PSS) with and without --shard_optimizer."""

import argparse
import filecmp
import subprocess
import tempfile
from pathlib import Path

from tools.binaries import Flags, require, train_command
from tools.twin import memory


def peak_megabytes(flags: Flags) -> list[int]:
    launcher = subprocess.Popen(train_command(flags), stdout=subprocess.DEVNULL)
    peaks: dict[int, int] = {}
    for sizes in memory.samples(launcher.pid):
        peaks |= {pid: max(peaks.get(pid, 0), size) for pid, size in sizes.items()}
    require(launcher.wait() == 0, "train")
    del peaks[launcher.pid]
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
