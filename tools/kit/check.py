#!/usr/bin/env python3
"""Checks Lockstep on this machine's GPUs in under nine minutes, and writes a report.

Run it with the Python that has PyTorch. It also links the programs in bin/ to that PyTorch.
"""

import sys
from pathlib import Path

KIT = Path(__file__).resolve().parent

if __name__ == "__main__":
    sys.path[0] = str(KIT / "source")  # In place of the kit, whose `torch` is only a link.
    from tools.kit.parts import main

    sys.exit(main(KIT, __doc__))
