"""One piece of training work, which Lockstep and the twin can each run."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RANKS = 2
MICRO_BATCHES = 4
LEARNING_RATE = 1e-3
WARMUP_STEPS = 20
WEIGHT_DECAY = 0.01
CLIP_NORM = 5.0

Records = list[dict[str, Any]]


def binary(name: str) -> Path:
    return Path(os.environ["LOCKSTEP_RUNFILES"]) / name


def read_records(path: Path) -> Records:
    return [json.loads(line) for line in path.read_text().splitlines()]


@dataclass(frozen=True)
class Workload:
    preset: str
    corpus: Path
    micro_batch_seconds: float
    steps: int
    folder: Path  # For its files.
    plain: bool = False  # Without dropout and augmentation.

    def flags(self) -> list[str]:
        flags = {
            "train": self.corpus,
            "device": "cpu",
            "micro_batches": MICRO_BATCHES,
            "micro_batch_seconds": self.micro_batch_seconds,
            "max_steps": self.steps,
            "log_every": 1,
            "schedule": "constant",
            "learning_rate": LEARNING_RATE,
            "warmup_steps": WARMUP_STEPS,
            "weight_decay": WEIGHT_DECAY,
            "clip_norm": CLIP_NORM,
        }
        if self.plain:
            flags |= {"dropout": 0, "speeds": 1, "frequency_masks": 0, "time_masks": 0}
        return [f"--{name}={value}" for name, value in flags.items()]

    def export(self) -> list[Any]:
        """Writes the first weights and the plan, from which both sides start. Returns the plan."""
        command = [binary("tools/export_run"), f"--model={self.preset}", f"--out={self.folder}"]
        subprocess.run([*map(str, command), *self.flags()], check=True)
        plan: list[Any] = json.loads((self.folder / "plan.json").read_text())
        if any(len(step) < RANKS for step in plan):
            sys.exit(f"{self.corpus}: an epoch ends in a step that leaves a DDP rank without work")
        return plan

    def run_lockstep(self) -> Records:
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            command = [
                str(binary("trainer/train")),
                f"--model={self.folder}/initial",
                f"--out={out}",
            ]
            subprocess.run(
                [*command, f"--nproc={RANKS}", *self.flags()], check=True, stdout=subprocess.DEVNULL
            )
            return read_records(Path(out) / "metrics.jsonl")

    def run_twin(self, workers: int = 0) -> Records:
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            command = [
                sys.executable,
                "-m",
                "tools.twin.train",
                f"--export={self.folder}",
                f"--out={out}",
            ]
            command += [
                f"--ranks={RANKS}",
                f"--workers={workers}",
                *(["--plain"] if self.plain else []),
            ]
            environment = {**os.environ, "OMP_NUM_THREADS": "1"}
            subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)
            return read_records(Path(out) / "metrics.jsonl")
