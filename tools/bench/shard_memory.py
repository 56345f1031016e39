"""Measures each rank's peak memory (PSS) in a plain run and with each kind of sharding."""

import argparse
import filecmp
import subprocess
import tempfile
from pathlib import Path

from tools.binaries import Flags, require, train_command
from tools.twin import memory

FORMS: dict[str, Flags] = {
    "plain": {},
    "shard_optimizer": {"shard_optimizer": True},
    "shard_model": {"shard_model": True},
}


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
            for form, own in FORMS.items():
                peaks = peak_megabytes(
                    {**flags, **own, "backend": backend, "out": Path(folder, form)}
                )
                for name in ["model.safetensors", "optimizer.safetensors"]:
                    files = [
                        Path(folder, run, "checkpoints/step-4", name) for run in ["plain", form]
                    ]
                    require(filecmp.cmp(files[0], files[1], shallow=False), f"{name} differs")
                print(f"{backend}, {form}: MB by rank {peaks}", flush=True)


if __name__ == "__main__":
    main()
