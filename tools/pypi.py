"""Peers that the lock lacks, from PyPI."""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

PEFT = ["peft==0.22.0", "accelerate==1.16.0", "psutil==7.2.2"]
CTRANSLATE2 = ["faster-whisper==1.2.1", "ctranslate2==4.9.5", "av==19.1.0", "onnxruntime==1.32.0"]


def add_packages(packages: list[str], folder: Path) -> None:
    """Installs them into `folder` unless that exists, and lets this process import them."""
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        install += ["--root-user-action=ignore", f"--target={folder}"]
        subprocess.run([*install, *packages], check=True)
    sys.path.append(str(folder))
    importlib.invalidate_caches()


def import_peft(folder: Path) -> Any:
    add_packages(PEFT, folder)
    return importlib.import_module("peft")
