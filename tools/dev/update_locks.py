"""Solves the `# wants:` lines of the named locks, or of all, again, and rewrites their packages."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

WANTS = "# wants:"
THIRD_PARTY = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"]) / "third_party"


def solve(specs: list[str]) -> list[str]:
    installer = THIRD_PARTY / "conda/install.sh"
    micromamba = subprocess.check_output([installer, "--micromamba"], text=True).strip()
    with tempfile.TemporaryDirectory() as scratch:
        command = [micromamba, "create", "--dry-run", "--json", "--no-rc", "--override-channels"]
        command += ["--channel", "conda-forge", "--prefix", f"{scratch}/prefix", *specs]
        environment = {**os.environ, "CONDA_OVERRIDE_CUDA": "13.0"}
        packages = json.loads(subprocess.check_output(command, env=environment))["actions"]["LINK"]
    return sorted(f"{p['name']}={p['version']}={p['build']} {p['sha256']}" for p in packages)


def update(lock: Path) -> None:
    header = [line for line in lock.read_text().splitlines() if line.startswith("#")]
    wanted = " ".join(line.removeprefix(WANTS) for line in header if line.startswith(WANTS))
    lock.write_text("\n".join(header + solve(wanted.split())) + "\n")


def main() -> None:
    locks = {path.stem: path for path in sorted(THIRD_PARTY.glob("locks/*.lock"))}
    parser = argparse.ArgumentParser(prog="update_locks", description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(locks))
    for name in parser.parse_args().names or locks:
        before = set(locks[name].read_text().splitlines())
        update(locks[name])
        print(f"{name}: {len(set(locks[name].read_text().splitlines()) - before)} packages are new")


if __name__ == "__main__":
    main()
