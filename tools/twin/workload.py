"""One piece of training work, which Lockstep and a twin can each run."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.binaries import (
    Command,
    Flags,
    Records,
    arguments,
    read_records,
    require,
    run,
    train_command,
)

RANKS = 2
MICRO_BATCHES = 4
LEARNING_RATE = 1e-3
WARMUP_STEPS = 20
WEIGHT_DECAY = 0.01
CLIP_NORM = 5.0

# Flags for a model's steps without dropout and augmentation.
PLAIN_T5: Flags = {"dropout": 0}
PLAIN_WAV2VEC2: Flags = {"dropout": 0, "speeds": 1}
PLAIN_CONFORMER: Flags = {"dropout": 0, "speeds": 1, "frequency_masks": 0, "time_masks": 0}
PLAIN_WHISPER: Flags = {**PLAIN_CONFORMER, "join_clips": False}


@dataclass(frozen=True)
class Workload:
    model: str
    corpus: Path
    flags: Flags  # Of `train`, beside those that all workloads have.
    folder: Path  # For its files.

    def all_flags(self) -> dict[str, object]:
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
            **self.flags,
        }

    def export(self, values: bool = False) -> list[Any]:
        """Writes the first weights and the plan, from which both sides start. Returns the plan."""
        own = {"model": self.model, "out": self.folder, "values": values}
        run("tools/parity/export_run", self.all_flags() | own)
        return self.plan()

    def plan(self) -> list[Any]:
        plan: list[Any] = json.loads((self.folder / "plan.json").read_text())
        return plan

    def lockstep(self, **flags: object) -> Command:
        model = "initial/adapter" if "lora_rank" in self.flags else "initial"
        own = {"model": self.folder / model, "nproc": RANKS, **flags}
        return train_command(self.all_flags() | own)

    def twin(self, module: str, options: Flags) -> Command:
        if any(len(step) < RANKS for step in self.plan()):
            sys.exit(f"{self.corpus}: an epoch ends in a step that leaves a DDP rank without work")
        command = [sys.executable, "-m", f"tools.twin.{module}"]
        command += arguments({"export": self.folder, **options})
        return command + (["--plain"] if self.flags.get("dropout") == 0 else [])

    def train(
        self, command: Command, watch: Callable[[int], None] | None = None, steps: float = math.inf
    ) -> Records:
        """Each step's record; the first also has `wait`, the seconds until it was written.

        `watch` is given the process's id, and returns when that has ended. The run is killed once
        it has made `steps` steps.
        """
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            metrics = Path(out) / "metrics.jsonl"
            start = time.perf_counter()
            process = subprocess.Popen(
                [*command, f"--out={out}"],
                env={**os.environ, "OMP_NUM_THREADS": "1"},
                stdout=subprocess.DEVNULL,
                process_group=0,
            )

            def reaches(count: float, pause: float) -> bool:
                while not (metrics.exists() and metrics.read_text().count("\n") >= count):
                    if process.poll() is not None:
                        return False
                    time.sleep(pause)
                return True

            try:
                if watch:
                    watch(process.pid)
                reaches(1, pause=0.02)
                wait = time.perf_counter() - start
                require(reaches(steps, pause=0.3) or process.returncode == 0, " ".join(command))
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            records = read_records(metrics)
        records[0]["wait"] = wait
        return records

    def loss_errors(self, module: str) -> list[float]:
        """For each step, the relative difference between Lockstep's loss and a twin's."""
        ours, theirs = self.train(self.lockstep()), self.train(self.twin(module, {}))
        return [abs(a["loss"] / b["loss"] - 1) for a, b in zip(ours, theirs, strict=True)]

    def loss_error(self, module: str) -> float:
        return max(self.loss_errors(module))
