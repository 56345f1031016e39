"""Checks that each model family ends with the files of one plain rank when it is sharded.

It does so on 2, 3 and 5 ranks, and in runs that are killed at random moments and resumed with other
ranks and flags: on the CPU, on two simulated GPUs, and across two network namespaces.
"""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tools.binaries import Flags, arguments, binary, require
from tools.two_nodes import Process, TwoNodes, isolate

STEPS = 18
RECIPE: Flags = {
    "max_steps": STEPS,
    "micro_batches": 5,
    "micro_batch_examples": 1,
    "warmup_steps": 3,
    "eval_every": 6,
    "keep_best": 2,
    "log_every": 1,
    "ema_decay": 0.9,
    "gradient_noise": 0.0001,
    "timeout": 60,
}
RESULTS = ["final", "best", "average", f"checkpoints/step-{STEPS}"]
Start = Callable[[Flags, Path], list[Process]]


@dataclass(frozen=True)
class Place:
    name: str
    alone: Start  # It starts the plain rank.
    start: Start
    teams: list[Flags]  # Each has the flags of some sharded ranks.


def starter(program: str, **fixed: object) -> Start:
    def start(flags: Flags, log: Path) -> list[Process]:
        with log.open("wb") as file:
            command = [str(binary(program)), *arguments({**flags, **fixed})]
            return [subprocess.Popen(command, stdout=file, stderr=file)]

    return start


def all_places(nodes: TwoNodes) -> list[Place]:
    def on_nodes(flags: Flags, log: Path) -> list[Process]:
        own = dict(flags)
        return nodes.start_ranks(int(str(own.pop("nproc"))) // 2, [own, own], log)

    cpu = starter("trainer/train", device="cpu")
    gpu = starter("trainer/conformance/simulated_train", device="cuda")
    return [
        Place("cpu", cpu, cpu, [{"nproc": 2}, {"nproc": 3, "backend": "gloo"}, {"nproc": 5}]),
        Place("simulated_gpus", gpu, gpu, [{"nproc": 2}]),
        Place("two_nodes", cpu, on_nodes, [{"nproc": 2}, {"nproc": 4, "shard_group_size": 2}]),
    ]


class Check:
    def __init__(self, place: Place, flagfile: Path, folder: Path, seed: int) -> None:
        self.place, self.folder, self.log = place, folder, folder / "log"
        self.random = random.Random(f"{seed} {flagfile.stem}")
        is_speech = flagfile.stem in ["conformer", "hubert", "wav2vec2", "whisper"]
        dev = "clips.jsonl" if is_speech else "summaries.jsonl"
        self.flags = {"flagfile": flagfile, **RECIPE, "dev": dev}
        self.alone = folder / "alone"
        alone = place.alone({**self.flags, "nproc": 1, "out": self.alone}, self.log)
        self.expect(self.ends_well(alone), "the plain run")

    def expect(self, condition: bool, what: str) -> None:
        require(condition, f"{what}\n{self.log.read_text()}")

    @staticmethod
    def ends_well(processes: list[Process]) -> bool:
        return [process.wait(300) for process in processes] == [0] * len(processes)

    def expect_same_files(self, out: Path) -> None:
        for name in RESULTS:
            same = subprocess.call(["diff", "-r", self.alone / name, out / name]) == 0
            self.expect(same, f"{name} differs")

    def unbroken_runs(self) -> None:
        for team in self.place.teams:
            out = Path(tempfile.mkdtemp(dir=self.folder))
            flags = {**self.flags, **team, "shard_model": True, "out": out}
            self.expect(self.ends_well(self.place.start(flags, self.log)), f"the run with {team}")
            self.expect_same_files(out)

    def is_killed(self, out: Path) -> bool:
        """Starts or resumes the run, and kills one of its processes unless it ends first."""

        def records() -> int:
            path = out / "metrics.jsonl"
            return path.read_bytes().count(b"\n") if path.exists() else 0

        team = {**self.random.choice(self.place.teams), "shard_model": True}
        if self.random.random() < 0.4:
            team = {"nproc": team["nproc"], "shard_optimizer": self.random.random() < 0.5}
        goal = records() + self.random.randint(1, 3)
        flags = {**self.flags, **team, "out": out, "checkpoint_every": self.random.randint(1, 2)}
        processes = self.place.start(flags, self.log)
        while records() < goal and processes[0].poll() is None:
            time.sleep(0.003)
        time.sleep(self.random.uniform(0, 0.04))
        victim = self.random.choice(processes)
        if victim.poll() is None:
            children = Path(f"/proc/{victim.pid}/task/{victim.pid}/children").read_text().split()
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.random.choice([victim.pid, *map(int, children)]), signal.SIGKILL)
        if self.ends_well(processes):
            return False
        by_signal = victim.returncode == -signal.SIGKILL or "by signal 9" in self.log.read_text()
        self.expect(by_signal, f"the resume with {team}")
        return True

    def killed_runs(self, wanted: int) -> int:
        kills = 0
        while kills < wanted:
            out = Path(tempfile.mkdtemp(dir=self.folder))
            while self.is_killed(out):
                kills += 1
            self.expect_same_files(out)
        return kills


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="for each family and place, at least")
    parser.add_argument("--families", nargs="+", help="names of flagfiles in trainer/conformance")
    parser.add_argument("--places", nargs="+", choices=["cpu", "simulated_gpus", "two_nodes"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    isolate()
    cases = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "trainer/conformance")
    os.environ["BUILD_WORKING_DIRECTORY"] = str(cases)
    families = sorted(path.stem for path in cases.glob("*.flags") if not path.match("gpu_*"))
    with TwoNodes() as nodes:
        for place in all_places(nodes):
            if options.places and place.name not in options.places:
                continue
            for family in options.families or families:
                with tempfile.TemporaryDirectory() as folder:
                    check = Check(place, cases / f"{family}.flags", Path(folder), options.seed)
                    check.unbroken_runs()
                    kills = check.killed_runs(options.kills)
                print(f"{family}, {place.name}: the same files, with {kills} kills", flush=True)


if __name__ == "__main__":
    main()
