"""One piece of training work, which Lockstep and a twin can each run."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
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
Flags = Mapping[str, object]


def require(condition: object, what: str) -> None:
    if not condition:
        sys.exit(f"failed: {what}")


def arguments(flags: Flags) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]


def binary(name: str) -> Path:
    return Path(os.environ["LOCKSTEP_RUNFILES"]) / name


def train_command(flags: Flags) -> list[str]:
    return [str(binary("trainer/train")), *arguments(flags)]


def run(name: str, flags: Flags, *operands: object) -> str:
    """Runs one of Lockstep's binaries, and returns what it prints."""
    command = [str(binary(name)), *arguments(flags), *map(str, operands)]
    return subprocess.check_output(command, text=True)


def parse_records(text: str) -> Records:
    return [json.loads(line) for line in text.split("\n") if line]


def read_records(path: Path) -> Records:
    return parse_records(path.read_text())


def write_records(path: Path, records: Records) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@dataclass(frozen=True)
class Workload:
    model: str
    corpus: Path
    flags: Flags  # Of `train`, beside those that all workloads have.
    folder: Path  # For its files.
    plain: bool = False  # Without dropout and augmentation.

    def all_flags(self) -> dict[str, object]:
        plain = {"dropout": 0, "speeds": 1, "frequency_masks": 0, "time_masks": 0}
        return {
            "train": self.corpus,
            "device": "cpu",
            "micro_batches": MICRO_BATCHES,
            "log_every": 1,
            "schedule": "constant",
            "learning_rate": LEARNING_RATE,
            "warmup_steps": WARMUP_STEPS,
            "weight_decay": WEIGHT_DECAY,
            "clip_norm": CLIP_NORM,
            **(plain if self.plain else {}),
            **self.flags,
        }

    def export(self, values: bool = False) -> list[Any]:
        """Writes the first weights and the plan, from which both sides start. Returns the plan."""
        own = {"model": self.model, "out": self.folder, "values": values}
        run("tools/export_run", self.all_flags() | own)
        plan: list[Any] = json.loads((self.folder / "plan.json").read_text())
        return plan

    def run_lockstep(self) -> Records:
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            own = {"model": self.folder / "initial", "out": out, "nproc": RANKS}
            run("trainer/train", self.all_flags() | own)
            return read_records(Path(out) / "metrics.jsonl")

    def run_twin(self, module: str, options: Flags) -> Records:
        if any(len(step) < RANKS for step in json.loads((self.folder / "plan.json").read_text())):
            sys.exit(f"{self.corpus}: an epoch ends in a step that leaves a DDP rank without work")
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            command = [sys.executable, "-m", f"tools.twin.{module}"]
            command += arguments({"export": self.folder, "out": out, **options})
            command += ["--plain"] if self.plain else []
            environment = {**os.environ, "OMP_NUM_THREADS": "1"}
            subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)
            return read_records(Path(out) / "metrics.jsonl")
