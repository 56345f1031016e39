"""Runs the manual's example of a Python reward as typed, and requires that the reward rises."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from tools.binaries import binary, read_records, require, run


def main() -> None:
    section = binary("docs/rewards.md").read_text().split("## A reward in Python")[1]
    program, command = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    flags = shlex.split(command.replace("\\\n", " ").split(" -- ")[1])
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    del os.environ["BUILD_WORKING_DIRECTORY"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("headline.py").write_text(program)
        for name in ["train.jsonl", "dev.jsonl"]:
            Path(name).symlink_to(binary("trainer/demo/summaries") / name)
        corpora = {"train": "train.jsonl", "dev": "dev.jsonl"}
        start = {"model": "t5-tiny", "max_steps": 100, "warmup_steps": 10, "learning_rate": 0.003}
        run("trainer/train", {**corpora, **start, "max_new_tokens": 32, "out": "runs/ml"})
        subprocess.run([binary("trainer/train"), *flags, "--log_every=1"], check=True)
        records = read_records(Path("runs/headline/metrics.jsonl"))
    rewards = [record["reward_command"] for record in records if record["split"] == "train"]
    first, last = mean(rewards[:5]), mean(rewards[-5:])
    print(
        f"The reward went from {first:.3f} in the first five steps to {last:.3f} in the last five."
    )
    require(last > first + 0.2, "the reward has risen by less than 0.2")


if __name__ == "__main__":
    main()
