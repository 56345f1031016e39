"""Writes the GPU kit: Lockstep's programs and tests, for a machine that has PyTorch."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.archive.libraries import Prefix
from tools.archive.pack import RUNFILES, Contents, Link, prefixes, programs_and_manual, write
from tools.kit.machine import release_of

MAX_BYTES = 48 << 20
CPP_LIBRARY = "lib/libstdc++.so.6"
SOURCES = ["tools/**/*.py", "trainer/conformance/*.*", "models/**/testdata/**/*.*"]


def gather(prefix: Prefix, toolchain: Prefix, torch: Path) -> Contents:
    built = RUNFILES / "tools/kit"
    programs = {f"bin/{path.name}": path for path in built.glob("lockstep-*")}
    tests = {f"tests/{path.name.removeprefix('test-')}": path for path in built.glob("test-*")}
    provided = {library.name for library in (torch / "lib").iterdir()}
    sources = [path for pattern in SOURCES for path in RUNFILES.glob(pattern)]
    return {
        **programs_and_manual(programs | tests, prefix, toolchain, provided),
        **{f"source/{path.relative_to(RUNFILES)}": path for path in sources},
        "source/trainer/demo": Link("../../demo"),
        "check": built / "check.py",
        "pytorch.txt": release_of(torch) + "\n",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("in_prefix")
    parser.add_argument("readelf")
    parser.add_argument("strip")
    parser.add_argument("--torch", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    contents = gather(*prefixes(options.in_prefix, options.readelf), options.torch)
    with tempfile.NamedTemporaryFile() as stripped:
        # Its debugging data would take an eighth of the kit.
        strip = [str(RUNFILES / options.strip), "--strip-debug", "-o", stripped.name]
        subprocess.run([*strip, str(contents[CPP_LIBRARY])], check=True)
        write(contents | {CPP_LIBRARY: Path(stripped.name)}, options.out)
    size = options.out.stat().st_size
    print(f"Wrote {options.out} ({size / 2**20:.1f} MiB)")
    if size > MAX_BYTES:
        sys.exit(f"error: the kit may have at most {MAX_BYTES >> 20} MiB")


if __name__ == "__main__":
    main()
