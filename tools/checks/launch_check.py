"""Trains under real launchers and across two network namespaces, to the bits of one rank."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from tools.binaries import Flags, binary, require, train_command
from tools.two_nodes import ADDRESSES, Process, TwoNodes, isolate

TIMEOUT = 10
STEPS = 150
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--no-python", "--nproc-per-node=2"]


class Check:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "log"
        self.expect_success([self.start(train_command({**self.flags("alone"), "nproc": 1}))])

    def flags(self, name: str) -> Flags:
        return {
            "flagfile": "trainer/testdata/tiny.flags",
            "dev": "trainer/testdata/clips.jsonl",
            "micro_batches": 5,
            "micro_batch_seconds": 3,
            "max_steps": STEPS,
            "eval_every": 50,
            "checkpoint_every": 10,
            "timeout": TIMEOUT,
            "out": self.folder / name,
        }

    def start(self, command: Sequence[str]) -> Process:
        with self.log.open("wb") as file:
            return subprocess.Popen(command, stdout=file, stderr=file)

    def expect(self, condition: object, what: str) -> None:
        require(condition, f"{what}\n{self.log.read_text()}")

    def expect_output(self, text: str) -> None:
        self.expect(text in self.log.read_text(), f"the output has no {text!r}")

    def expect_success(self, processes: Sequence[Process]) -> None:
        self.expect([process.wait(300) for process in processes] == [0] * len(processes), "a run")

    def expect_same_bits(self, name: str, processes: Sequence[Process]) -> None:
        self.expect_success(processes)
        for part in ["final", "best", "average", f"checkpoints/step-{STEPS}"]:
            folders = [self.folder / run / part for run in ["alone", name]]
            self.expect(subprocess.call(["diff", "-r", *folders]) == 0, f"{name}: {part} differs")
        print(f"{name}: the bits of one rank", flush=True)

    def await_checkpoint(self, name: str, process: Process) -> None:
        while not (self.folder / name / "checkpoints/step-10").exists():
            self.expect(process.poll() is None, "the run ended early")
            time.sleep(0.002)

    def torchrun_restarts(self) -> None:
        for victim in range(2):
            name = f"torchrun-kill-{victim}"
            meeting = [
                "--rdzv-backend=c10d",
                "--rdzv-endpoint=localhost:0",
                "--local-addr=localhost",
            ]
            command = [*TORCHRUN, *meeting, "--max-restarts=1", *train_command(self.flags(name))]
            agent = self.start(command)
            self.await_checkpoint(name, agent)
            ranks = Path(f"/proc/{agent.pid}/task/{agent.pid}/children").read_text().split()
            os.kill(int(ranks[victim]), signal.SIGKILL)
            self.expect_same_bits(name, [agent])
            self.expect_output("2 CPU ranks over shm")
            self.expect_output("Resuming from")

    def torchrun_dies(self) -> None:
        command = [*TORCHRUN, "--standalone", "--local-addr=localhost"]
        command += train_command(self.flags("orphans"))
        agent = self.start(command)
        self.await_checkpoint("orphans", agent)
        agent.send_signal(signal.SIGUSR1)
        deadline = time.monotonic() + 60
        while "Paused by a signal" not in self.log.read_text():
            self.expect(time.monotonic() < deadline, "the ranks did not pause")
            time.sleep(0.1)
        self.expect_same_bits("orphans", [self.start(command)])

    def mpirun(self) -> None:
        launcher = str(binary("../lockstep_mpi/prefix/bin/mpirun").resolve())
        command = [launcher, "--allow-run-as-root", "--oversubscribe", "-n", "3"]
        self.expect_same_bits("mpirun", [self.start(command + train_command(self.flags("mpirun")))])
        self.expect_output("3 CPU ranks over shm")

    def one_writer(self, nodes: TwoNodes) -> None:
        flags = [self.flags("two-nodes"), self.flags("elsewhere")]
        self.expect_same_bits("two-nodes", nodes.start_ranks(2, flags, self.log))
        self.expect_output("4 CPU ranks over gloo")
        self.expect(not (self.folder / "elsewhere").exists(), "the second node wrote")

    def torchrun_on_two_nodes(self, nodes: TwoNodes) -> None:
        name = "torchrun-two-nodes"
        train = train_command({**self.flags(name), "shard_optimizer": True})
        meeting = [*TORCHRUN, "--nnodes=2", f"--master-addr={ADDRESSES[0]}"]
        with self.log.open("wb") as file:
            agents = [
                nodes.start(n, [*meeting, f"--node-rank={n}", *train], log=file) for n in range(2)
            ]
        self.expect_same_bits(name, agents)

    def sharded_within_nodes(self, nodes: TwoNodes) -> None:
        flags = {**self.flags("sharded"), "shard_model": True, "shard_group_size": 2}
        self.expect_same_bits("sharded", nodes.start_ranks(2, [flags, flags], self.log))

    def refusals(self, nodes: TwoNodes) -> None:
        cases: list[tuple[Flags, Flags, str]] = [
            ({"backend": "shm"}, {"backend": "shm"}, "rank 1: not on rank 0's machine"),
            ({}, {"seed": 1}, "ranks 0 and 1 differ in their flags"),
            ({}, {"backend": "gloo"}, "differ in their --backend"),
            ({}, {"train": "trainer/demo/speech/dev.jsonl"}, "differ in their "),
        ]
        for first, second, message in cases:
            flags = [{**self.flags("refused"), **own} for own in [first, second]]
            ranks = nodes.start_ranks(1, flags, self.log)
            self.expect([rank.wait(300) for rank in ranks] == [1, 1], f"{second} was accepted")
            self.expect_output(message)

    def cut_link(self, nodes: TwoNodes) -> None:
        flags = [self.flags("cut-link")] * 2
        ranks = nodes.start_ranks(2, flags, self.log)
        self.await_checkpoint("cut-link", ranks[0])
        cut = time.monotonic()
        nodes.set_link("down")
        self.expect([rank.wait(300) for rank in ranks] == [1] * 4, "a rank outlived the link")
        print(
            f"all had ended {time.monotonic() - cut:.1f} s after the cut, with --timeout={TIMEOUT}"
        )
        self.expect_output("ranks 2, 3 stopped answering")
        nodes.set_link("up")
        self.expect_same_bits("cut-link", nodes.start_ranks(2, flags, self.log))
        self.expect_output("Resuming from")


def main() -> None:
    isolate()
    os.environ["BUILD_WORKING_DIRECTORY"] = os.environ["BUILD_WORKSPACE_DIRECTORY"]
    with tempfile.TemporaryDirectory() as folder, TwoNodes() as nodes:
        check = Check(Path(folder))
        check.torchrun_restarts()
        check.torchrun_dies()
        check.mpirun()
        check.one_writer(nodes)
        check.torchrun_on_two_nodes(nodes)
        check.sharded_within_nodes(nodes)
        check.refusals(nodes)
        check.cut_link(nodes)


if __name__ == "__main__":
    main()
