"""The shared libraries that programs need from a conda prefix, and their packages."""

import json
import subprocess
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

# What a library loads by name while it runs. MKL has a set of kernels for each kind of processor.
LOADED_LATER = {
    "libmkl_core.so": [
        "libmkl_avx*.so.*",
        "libmkl_def.so.*",
        "libmkl_mc3.so.*",
        "libmkl_vml_*.so.*",
    ],
    "libtorch_cuda.so": ["libcaffe2_nvrtc.so", "libtorch_cuda_linalg.so"],
    "libcudnn.so": ["libcudnn_*.so.?"],
    "libnvrtc.so": ["libnvrtc-builtins.so.*.*"],
}

# A package whose licence comes with another of the same recipe.
LICENSED_BY = {"libfreetype6": "freetype"}


@dataclass(frozen=True, order=True)
class Package:
    name: str
    version: str
    build: str
    licence: str
    # As published. In the prefix, some libraries have the prefix's own path written into them.
    folder: Path

    def licence_files(self) -> dict[Path, Path]:
        roots = [self.folder / "info/licenses", self.folder / "share/licenses"]
        return {p.relative_to(root): p for root in roots for p in root.rglob("*") if p.is_file()}


class Prefix:
    def __init__(self, folder: Path, readelf: Path) -> None:
        self.folder = folder.resolve()
        self.readelf = readelf
        self.packages: dict[str, Package] = {}
        self.owners: dict[Path, Package] = {}
        for path in self.folder.glob("conda-meta/*.json"):
            meta = json.loads(path.read_text())
            published = Path(meta["extracted_package_dir"])
            package = Package(
                meta["name"], meta["version"], meta["build"], meta["license"], published
            )
            self.packages[package.name] = package
            self.owners.update({self.folder / name: package for name in meta["files"]})

    def needed_by(self, programs: Iterable[Path], provided: Collection[str]) -> dict[str, Path]:
        """From the name by which each is loaded to its file. The system has glibc and drivers."""
        found: dict[str, Path] = {}
        waiting = list(programs)
        while waiting:
            for name in self.loaded_by(waiting.pop()):
                if name not in {*found, *provided} and (self.folder / "lib" / name).exists():
                    found[name] = (self.folder / "lib" / name).resolve()
                    waiting.append(found[name])
        return found

    def loaded_by(self, path: Path) -> list[str]:
        listing = subprocess.check_output([self.readelf, "--needed-libs", path], text=True)
        patterns = LOADED_LATER.get(path.name.partition(".so")[0] + ".so", [])
        later = [file.name for pattern in patterns for file in (self.folder / "lib").glob(pattern)]
        return [word for word in listing.split() if ".so" in word] + later

    def licensor_of(self, path: Path) -> Package:
        owner = self.owners[path]
        return self.packages[LICENSED_BY.get(owner.name, owner.name)]

    def as_published(self, path: Path) -> Path:
        published = self.owners[path].folder / path.relative_to(self.folder)
        if not published.exists():
            raise SystemExit(f"error: {published} is gone; delete {self.folder} and try again")
        return published
