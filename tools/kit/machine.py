"""The PyTorch and the GPUs that the kit runs on."""

import importlib.util
import json
import os
import platform
import runpy
import subprocess
import sys
from pathlib import Path

# In a process of its own, so that a driver which hangs or crashes does not take the kit with it.
LIST_GPUS = """
import json, torch
gpus = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
print(json.dumps([[gpu.name, gpu.total_memory] for gpu in gpus]))
"""


def release_of(torch: Path) -> str:
    return str(runpy.run_path(str(torch / "version.py"))["__version__"])


def link_pytorch(kit: Path) -> str:
    """Points the kit's `torch`, where its programs look for LibTorch, at this Python's."""
    wanted = (kit / "pytorch.txt").read_text().strip()
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit(f"error: {sys.executable} has no PyTorch; use a Python that has torch {wanted}")
    torch = Path(spec.origin).parent
    if release_of(torch) != wanted:
        sys.exit(
            f"error: this kit is for PyTorch {wanted}, and {torch} is {release_of(torch)}; "
            "build another with //tools:gpu_kit -- --torch=FOLDER"
        )
    if (kit / "torch").resolve() != torch.resolve():
        (kit / "torch").unlink(missing_ok=True)
        (kit / "torch").symlink_to(torch)
    return wanted


def list_gpus() -> list[tuple[str, int]]:
    """Each GPU's name and bytes of memory."""
    try:
        output = subprocess.check_output(
            [sys.executable, "-W", "ignore", "-c", LIST_GPUS], timeout=60
        )
    except subprocess.SubprocessError:
        sys.exit("error: PyTorch could not list the GPUs; try nvidia-smi")
    return [(name, size) for name, size in json.loads(output.splitlines()[-1])]


def describe(gpus: list[tuple[str, int]]) -> list[str]:
    driver = Path("/proc/driver/nvidia/version")
    return [
        f"{platform.platform()}, {len(os.sched_getaffinity(0))} cores",
        *(f"{name}, {size / 2**30:.0f} GiB" for name, size in gpus),
        *(driver.read_text().splitlines()[:1] if driver.exists() else []),
    ]
