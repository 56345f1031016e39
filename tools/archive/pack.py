"""Writes an archive of Lockstep's programs that runs wherever it is unpacked."""

import argparse
import gzip
import io
import os
import re
import tarfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from tools.archive.libraries import Package, Prefix

RUNFILES = Path(os.environ["LOCKSTEP_RUNFILES"])
# The programs hold code from these packages' headers.
COMPILED_IN = ["fmt", "nlohmann_json"]
MODULES = ["liblockstep_ffmpeg.so", "liblockstep_parquet.so"]
PROGRAMS = ["train", "evaluate", "predict", "score", "compare_runs", "check_data", "average"]
FIRST_STEPS = """\
This archive needs no installation. Put its programs on your `PATH`, and try it without any data:

```sh
export PATH="$PWD/bin:$PATH"   # in the folder of this page
lockstep-train                 # trains on a small synthetic corpus and shows transcripts
```"""
FOR_A_CHECKOUT = ["architecture.md", "building.md", "contributing.md", "stability.md"]
LICENCES = """# Libraries in this archive

Each is a file of a conda-forge package, and may be replaced by another build. They are unchanged,
except that the GPU kit leaves out the debugging data of libstdc++. The package's recipe, at
github.com/conda-forge, names its source. Its folder here has its licence.

| Package | Version | Build | Licence |
|---|---|---|---|
"""


class Link(NamedTuple):
    target: str


Contents = dict[str, Path | str | Link]  # A file to copy, a text, or a symbolic link.


def files_under(folder: Path, name: str) -> Contents:
    return {f"{name}/{p.relative_to(folder)}": p for p in folder.rglob("*") if p.is_file()}


def manual_page(path: Path) -> Path | str:
    """The archive's manual has the archive's commands and paths."""
    if path.suffix != ".md" or path.name in FOR_A_CHECKOUT:
        return path
    text = re.sub(
        rf"(?:tools/bazel run )?//\w+:({'|'.join(PROGRAMS)})\b(?: --(?= ))?",
        lambda match: "lockstep-" + match[1].replace("_", "-"),
        path.read_text(),
    )
    text = re.sub(r"<!-- For a checkout -->.*<!-- End -->", FIRST_STEPS, text, flags=re.DOTALL)
    return re.sub(r"(?<!/)trainer/(demo|recipes)", r"\1", text)


def licences(packages: set[Package]) -> Contents:
    contents: Contents = {}
    rows = []
    for package in sorted(packages):
        files = package.licence_files()
        if not files:
            raise SystemExit(f"error: {package.folder} has no licence")
        contents |= {f"licenses/{package.name}/{name}": path for name, path in files.items()}
        rows.append(f"| {package.name} | {package.version} | {package.build} | {package.licence} |")
    return contents | {"licenses/README.md": LICENCES + "\n".join(rows) + "\n"}


def library_files(libraries: dict[str, Path], prefix: Prefix) -> Contents:
    """A library with two names must still be loaded once."""
    first_names: dict[Path, str] = {}
    contents: Contents = {}
    for name, path in sorted(libraries.items()):
        first = first_names.setdefault(path, name)
        contents[f"lib/{name}"] = prefix.as_published(path) if first == name else Link(first)
    return contents


def gpl_text(toolchain: Prefix) -> Path:
    """GCC's runtime packages bring only their exception to it."""
    return toolchain.packages["binutils"].licence_files()[Path("COPYING3")]


def prefixes(in_prefix: str, readelf: str) -> tuple[Prefix, Prefix]:
    """The libraries' prefix and the toolchain's, from a runfile of each."""
    tool = RUNFILES / readelf
    return Prefix((RUNFILES / in_prefix).resolve().parent, tool), Prefix(
        tool.resolve().parents[1], tool
    )


def programs_and_manual(
    programs: dict[str, Path],
    prefix: Prefix,
    toolchain: Prefix,
    provided: Collection[str] = (),
    modules: Sequence[tuple[Path, Prefix]] = (),
) -> Contents:
    """With the libraries that the programs need, unless their names are among `provided`.

    Each module comes with its own prefix, from which it takes the libraries that are still missing.
    """
    files: Contents = {f"lib/{module.name}": module for module, _ in modules}
    packages = {prefix.packages[name] for name in COMPILED_IN}
    users = [(list(programs.values()), prefix)]
    users += [([module], source) for module, own in modules for source in (prefix, own)]
    for binaries, source in users:
        present = {*provided, *(Path(name).name for name in files)}
        libraries = source.needed_by(binaries, present)
        files |= library_files(libraries, source)
        packages |= {source.licensor_of(path) for path in libraries.values()}
    return {
        **programs,
        **files,
        **licences(packages),
        **{f"licenses/{name}/COPYING3": gpl_text(toolchain) for name in ["libgcc", "libstdcxx"]},
        **{f"docs/{page.name}": manual_page(page) for page in (RUNFILES / "docs").iterdir()},
        "README.md": manual_page(RUNFILES / "README.md"),
        **files_under(RUNFILES / "trainer/demo", "demo"),
        **files_under(RUNFILES / "trainer/recipes", "recipes"),
        **{Path(n).name: RUNFILES / n for n in ["LICENSE", "base/version.txt"]},
        "tools/lockstep_conformer.py": RUNFILES / "tools/lockstep_conformer.py",
    }


def add(archive: tarfile.TarFile, name: str, source: Path | str | Link) -> None:
    """With no time or owner, so that equal contents are equal archives."""
    entry = tarfile.TarInfo(f"lockstep/{name}")
    entry.mode = 0o755 if name.startswith(("bin/", "check", "lib/", "tests/")) else 0o644
    if isinstance(source, Link):
        entry.type, entry.linkname = tarfile.SYMTYPE, source.target
        archive.addfile(entry)
        return
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source.encode()) as file:
        entry.size = file.seek(0, io.SEEK_END)
        file.seek(0)
        archive.addfile(entry, file)


def write(contents: Contents, out: Path) -> None:
    partial = out.with_name(out.name + ".partial")
    try:
        with (
            partial.open("wb") as file,
            gzip.GzipFile("", "wb", 4, fileobj=file, mtime=0) as zipped,
            tarfile.open(fileobj=zipped, mode="w") as archive,
        ):
            for name, source in sorted(contents.items()):
                add(archive, name, source)
        partial.replace(out)
    except OSError as error:
        raise SystemExit(f"error: cannot write {out}: {error}") from error
    finally:
        partial.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="dist", description=__doc__)
    parser.add_argument("in_prefix", help=argparse.SUPPRESS)
    parser.add_argument("readelf", help=argparse.SUPPRESS)
    parser.add_argument("in_module_prefixes", nargs=len(MODULES), help=argparse.SUPPRESS)
    parser.add_argument("--out", type=Path, default=Path("lockstep.tar.gz"))
    options = parser.parse_args()
    built = RUNFILES / "tools/archive"
    programs = {f"bin/{p.name}": p for p in built.glob("lockstep-*")}
    modules = [
        (built / name, prefixes(in_prefix, options.readelf)[0])
        for name, in_prefix in zip(MODULES, options.in_module_prefixes, strict=True)
    ]
    main_prefixes = prefixes(options.in_prefix, options.readelf)
    write(programs_and_manual(programs, *main_prefixes, modules=modules), options.out)
    print(f"Wrote {options.out} ({options.out.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
