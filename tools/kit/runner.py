"""Runs the commands of one part of the kit, within that part's time."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Command = Sequence[object]


class PartError(Exception):
    """Its arguments are a few words for the report's table, and the details."""


@dataclass
class Runner:
    kit: Path
    work: Path  # A scratch folder, which all parts share.
    device: str
    gpu_bytes: int  # 0 in a rehearsal.
    deadline: float = 0  # By time.monotonic.
    notes: list[str] = field(default_factory=list)  # For the report.

    def run(self, command: Command) -> str:
        """Returns what the command prints, on both of its outputs."""
        return self.run_together([(command, {})])[0]

    def run_together(self, jobs: Sequence[tuple[Command, Mapping[str, str]]]) -> list[str]:
        """Each job is a command and further environment variables."""
        with contextlib.ExitStack() as stack:
            logs = [stack.enter_context(tempfile.TemporaryFile(dir=self.work)) for _ in jobs]
            processes = []
            for (command, variables), log in zip(jobs, logs, strict=True):
                process = subprocess.Popen(
                    [str(word) for word in command],
                    env=self.environment() | dict(variables),
                    cwd=self.work,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
                stack.callback(end_group, process)
                processes.append(process)
            codes = [self.wait(process) for process in processes]
            outputs = []
            for log in logs:
                log.seek(0)
                outputs.append(log.read().decode(errors="replace"))
        failures = [
            (code, output) for code, output in zip(codes, outputs, strict=True) if code != 0
        ]
        if not failures:
            return outputs
        # A real failure comes first, as it may be why the others ran out of time.
        failures.sort(key=lambda failure: failure[0] is None)
        details = [
            f"{output}\n({'stopped' if code is None else f'exit code {code}'})"
            for code, output in failures
        ]
        raise PartError("out of time" if failures[0][0] is None else "FAILED", *details)

    def wait(self, process: subprocess.Popen[bytes]) -> int | None:
        try:
            return process.wait(max(0, self.deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            return None

    def environment(self) -> dict[str, str]:
        """The commands leave nothing outside the scratch folder."""
        folders = [
            "TMPDIR",
            "TEST_TMPDIR",
            "LOCKSTEP_CACHE",
            "XDG_CACHE_HOME",
            "TRITON_CACHE_DIR",
            "CUDA_CACHE_PATH",
        ]
        return {
            **os.environ,
            **dict.fromkeys(folders, str(self.work)),
            "LOCKSTEP_DEVICE": self.device,
            "LOCKSTEP_PROGRAMS": str(self.kit / "bin/lockstep-"),
            "PYTHONPATH": os.pathsep.join(
                [str(self.kit / "source"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
            ),
            "PYTHONWARNINGS": "ignore",
        }


def end_group(process: subprocess.Popen[bytes]) -> None:
    """Ends a command with the ranks and workers that it has started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(2)  # A process that is stuck in a GPU's driver may never end.
