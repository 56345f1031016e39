"""Writes compile_commands.json into the checkout, for clangd and other editors' tools."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])


def bazel(*arguments: str) -> str:
    return subprocess.check_output([ROOT / "tools/bazel", *arguments], cwd=ROOT, text=True)


def for_an_editor(arguments: list[str], output_base: str) -> list[str]:
    """Without the precompiled header, which only the locked Clang can read."""
    if "-include-pch" in arguments:
        place = arguments.index("-include-pch")
        arguments = arguments[:place] + arguments[place + 2 :]
    return [
        word.replace("external/", f"{output_base}/external/", 1)
        if word.rpartition("=")[2].startswith("external/")
        else word
        for word in arguments
    ]


def main() -> None:
    bazel("build", "//third_party/gloo:forwarding_headers")
    output_base = bazel("info", "output_base").strip()
    query = "mnemonic(CppCompile, kind(cc_, //...))"
    commands = {}
    for action in json.loads(bazel("aquery", "--output=jsonproto", query))["actions"]:
        arguments = for_an_editor(action["arguments"], output_base)
        source = arguments[arguments.index("-c") + 1]
        commands[source] = {"directory": str(ROOT), "file": source, "arguments": arguments}
    (ROOT / "compile_commands.json").write_text(json.dumps(list(commands.values()), indent=1))
    print(f"Wrote compile_commands.json for {len(commands)} files")


if __name__ == "__main__":
    main()
