"""Runs `train` with the given flags, and prints the peak memory (PSS) of all its processes."""

import subprocess
import sys

from tools.binaries import require, train_command
from tools.twin import memory


def main() -> None:
    launcher = subprocess.Popen(train_command({}) + sys.argv[1:])
    megabytes = memory.peak_megabytes(launcher.pid, seconds=0.25)
    require(launcher.wait() == 0, "train")
    print(f"All processes together had a peak of {megabytes:,} MB.")


if __name__ == "__main__":
    main()
