"""Runs the tutorials' commands as typed. Tiny models stand in for the pretrained ones."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.binaries import binary, require

STAND_INS = {
    "openai/whisper-tiny": "models/asr/testdata/whisper",
    "google-t5/t5-small": "models/summarization/testdata/relu",
}
# It does what `tools/bazel run //PACKAGE:PROGRAM -- ARGUMENTS` does once the program is built.
BAZEL = """#!/usr/bin/env bash
program=${2#//}
exec "$LOCKSTEP_RUNFILES/${program/://}" "${@:4}"
"""


def prepare(folder: Path, pretrained: bool) -> None:
    (folder / "tools").mkdir()
    (folder / "tools/bazel").write_text(BAZEL)
    (folder / "tools/bazel").chmod(0o755)
    for name, source in {
        "trainer/demo": "trainer/demo",
        **({} if pretrained else STAND_INS),
    }.items():
        (folder / name).parent.mkdir()
        (folder / name).symlink_to(binary(source))


def follow(tutorial: Path, folder: Path) -> int:
    """Saves each Python block under the name in its first line, and runs each shell block."""
    commands = 0
    for language, text in re.findall(r"```(\w+)\n(.*?)```", tutorial.read_text(), re.DOTALL):
        if language == "python":
            (folder / text.split()[1]).write_text(text)
        elif language == "sh":
            print(text, flush=True)
            subprocess.run(["bash", "-euo", "pipefail", "-c", text], cwd=folder, check=True)
            commands += 1
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pretrained", action="store_true", help="use the hub's models")
    options = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    del os.environ["BUILD_WORKING_DIRECTORY"]
    tutorials = sorted(binary("docs").glob("tutorial-*.md"))
    require(tutorials, "the manual has tutorials")
    for tutorial in tutorials:
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), options.pretrained)
            require(follow(tutorial, Path(folder)) > 0, f"{tutorial.name} has commands")


if __name__ == "__main__":
    main()
