"""Two machines on one: network namespaces with a link between them. Needs iproute2."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Self

from tools.binaries import Flags, train_command

ADDRESSES = ("10.77.0.1", "10.77.0.2")
Process = subprocess.Popen[bytes]


def isolate() -> None:
    """Starts this program again, as root of a network that has only a loopback interface."""
    if "LOCKSTEP_ISOLATED" not in os.environ:
        os.environ["LOCKSTEP_ISOLATED"] = "1"
        os.environ["PATH"] += ":/usr/sbin:/sbin"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *sys.orig_argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


class TwoNodes:
    """Call `isolate` first. Whatever was started on the nodes ends with them."""

    def __enter__(self) -> Self:
        holder = ["unshare", "--net", "sh", "-c", "echo; read -r _"]
        pipe = subprocess.PIPE
        self.processes = [subprocess.Popen(holder, stdin=pipe, stdout=pipe) for _ in ADDRESSES]
        for process in self.processes:
            assert process.stdout is not None
            process.stdout.readline()
        ends = [f"name wire netns {process.pid}" for process in self.processes]
        subprocess.run(f"ip link add {ends[0]} type veth peer {ends[1]}".split(), check=True)
        for node, address in enumerate(ADDRESSES):
            self.configure(node, f"ip address add {address}/24 dev wire")
            self.configure(node, "ip link set lo up")
        self.set_link("up")
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def start(
        self,
        node: int,
        command: Sequence[str],
        variables: Mapping[str, object] | None = None,
        log: IO[bytes] | None = None,
    ) -> Process:
        environment = os.environ | {name: str(value) for name, value in (variables or {}).items()}
        enter = ["nsenter", f"--target={self.processes[node].pid}", "--net"]
        self.processes.append(
            subprocess.Popen([*enter, *command], env=environment, stdout=log, stderr=log)
        )
        return self.processes[-1]

    def configure(self, node: int, command: str) -> None:
        if self.start(node, command.split()).wait() != 0:
            sys.exit(f"failed: {command}")

    def set_link(self, state: str) -> None:
        for node in range(2):
            self.configure(node, f"ip link set wire {state}")

    def limit_rate(self, megabits: int) -> None:
        """In each direction."""
        shaper = f"tbf rate {megabits}mbit burst 512kb latency 20ms"
        for node in range(2):
            self.configure(node, f"tc qdisc replace dev wire root {shaper}")

    def start_ranks(self, ranks_per_node: int, flags: Sequence[Flags], log: Path) -> list[Process]:
        """Starts `train` with each node's flags, and the variables that srun would set."""
        step = {
            "SLURM_JOB_ID": 1,
            "SLURM_STEP_ID": len(self.processes),
            "SLURM_STEP_NODELIST": "10.77.0.[1-2]",
            "SLURM_STEP_NUM_NODES": 2,
            "SLURM_STEP_NUM_TASKS": 2 * ranks_per_node,
        }
        ranks = []
        with log.open("wb") as file:
            for rank in range(2 * ranks_per_node):
                node, local_rank = divmod(rank, ranks_per_node)
                own = {"SLURM_PROCID": rank, "SLURM_LOCALID": local_rank}
                # Stands for a name that its own host resolves to 127.0.1.1, as Debian does.
                name = {"MASTER_ADDR": "127.257"} if node == 0 else {}
                ranks.append(self.start(node, train_command(flags[node]), step | own | name, file))
        return ranks
