"""The parts of the kit that run a model of real size beside its twin."""

import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tools.binaries import Flags, arguments, read_records
from tools.kit.benchmarks import ALL_STEPS, BENCHMARKS, MICRO_BATCHES, STEPS
from tools.kit.runner import PartError, Runner
from tools.twin.workload import LEARNING_RATE

LOSS_TOLERANCE = 1e-4


@dataclass
class Comparison:
    name: str
    # Each side's `speed` and `megabytes`, as far as it has run.
    sides: dict[str, dict[str, float]] = field(default_factory=dict)
    twins_loss: float | None = None  # Known once the model and its corpus have been written.

    def folder(self, runner: Runner) -> Path:
        return runner.work / self.name

    def budget(self, runner: Runner) -> int:
        benchmark = BENCHMARKS[self.name]
        scaled = round(benchmark.budget * min(1, runner.gpu_bytes / 80e9))
        return scaled if runner.device == "cuda" else benchmark.tiny_budget

    def run_twin(self, runner: Runner, action: str) -> dict[str, float]:
        flags = {
            "benchmark": self.name,
            "folder": self.folder(runner),
            "budget": self.budget(runner),
            "device": runner.device,
        }
        output = runner.run(
            [sys.executable, "-m", "tools.kit.twins.main", action, *arguments(flags)]
        )
        figures: dict[str, float] = json.loads(
            [line for line in output.splitlines() if line.startswith("{")][-1]
        )
        return figures

    def run_lockstep(self, runner: Runner, program: str, flags: Flags) -> Path:
        out = self.folder(runner) / program
        usual = {
            "model": self.folder(runner) / "model",
            "out": out,
            "device": runner.device,
            "nproc": 1,
        }
        runner.run([runner.kit / f"bin/lockstep-{program}", *arguments({**usual, **flags})])
        return out

    def prepare(self, runner: Runner) -> float:
        if self.twins_loss is None:
            self.twins_loss = self.run_twin(runner, "prepare")["loss"]
        return self.twins_loss

    def compare_losses(self, runner: Runner) -> str:
        """Shows that both sides compute one function, and checks Lockstep at the real size."""
        theirs = self.prepare(runner)
        flags = {
            "data": self.folder(runner) / "one.jsonl",
            **BENCHMARKS[self.name].evaluation_flags,
        }
        scores = self.run_lockstep(runner, "evaluate", flags) / "scores.json"
        ours = json.loads(scores.read_text())["loss"]
        text = f"{ours:.6g}, and the twin's on the CPU {theirs:.6g}"
        if not abs(ours / theirs - 1) <= LOSS_TOLERANCE:
            raise PartError("FAILED", f"the loss in fp32 is {text}")
        return text

    def time_lockstep(self, runner: Runner) -> str:
        self.prepare(runner)
        benchmark = BENCHMARKS[self.name]
        flags = {
            "train": self.folder(runner) / "train.jsonl",
            "precision": "bf16",
            "learning_rate": LEARNING_RATE,
            "micro_batches": MICRO_BATCHES,
            benchmark.budget_flag: self.budget(runner),
            "max_steps": ALL_STEPS,
            "log_every": STEPS,
            **benchmark.training_flags,
        }
        out = self.run_lockstep(runner, "train", flags)
        records = read_records(out / "metrics.jsonl")
        shutil.rmtree(out)
        if any(record["skipped"] for record in records):
            raise PartError("FAILED", "a step's gradient was not finite")
        timings = next(record["timings"] for record in records if record["step"] == 2 * STEPS)
        self.sides["lockstep"] = {
            "speed": timings[f"{benchmark.unit}_per_second"],
            "megabytes": timings.get("gpu_memory_mb", timings["memory_mb"]),
        }
        parts = ["load", "forward", "backward", "reduce", "update"]
        return "the host's ms a step, which waits for a GPU in reduce: " + ", ".join(
            f"{part} {1000 * timings[part]:.0f}" for part in parts
        )

    def time_twin(self, runner: Runner, mode: str) -> str:
        self.prepare(runner)
        self.sides[mode] = self.run_twin(runner, mode)
        return ""
