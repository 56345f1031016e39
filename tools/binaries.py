"""Runs Lockstep's binaries, and reads what they write."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Records = list[dict[str, Any]]
Flags = Mapping[str, object]
Command = list[str]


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
