"""The scoring benchmarks. They time Lockstep's whole process, and the peer's call alone."""

import json
import subprocess
import sys
import time
from pathlib import Path

from tools.binaries import Command, arguments, binary, read_records, write_records
from tools.twin import memory
from tools.twin.sides import Figures, Side, Sides

Pairs = list[tuple[str, str]]
# So that the work outweighs the start of a process.
WER_COPIES = 5


def read_table(path: Path) -> dict[str, str]:
    return dict(line.partition("\t")[::2] for line in path.read_text().splitlines())


def sides(metric: str, pairs: Pairs, work: int, unit: str, folder: Path) -> Sides:
    """`folder` has the pairs as the files ref and hyp."""
    files = {"ref": folder / "ref", "hyp": folder / "hyp"}
    ours = [str(binary("eval/score")), *arguments({"metric": metric, "bootstrap": 0, **files})]
    (folder / "pairs.json").write_text(json.dumps(pairs))
    peer = [sys.executable, "-m", "tools.twin.score_peer", metric, str(folder / "pairs.json")]

    def side(command: Command) -> Side:
        def time_once() -> Figures:
            start = time.perf_counter()
            output = subprocess.check_output(command)
            seconds = float(output) if command is peer else time.perf_counter() - start
            return {"throughput": work / seconds}

        return Side(time_once, lambda: memory.peak_of(command, seconds=0.001))

    return Sides(side(ours), side(peer), {"unit": unit})


def rouge(data: Path, folder: Path) -> Sides:
    papers = [p for path in sorted(data.glob("scitldr-a/*.jsonl")) for p in read_records(path)]
    pairs = [("\n".join(p["target"][:2]), "\n".join(p["source"][:2])) for p in papers]
    for side, name in enumerate(["ref", "hyp"]):
        write_records(folder / name, [{"text": pair[side]} for pair in pairs])
    return sides("rouge", pairs, len(pairs), "pairs a second", folder)


def wer(data: Path, folder: Path) -> Sides:
    pairs: Pairs = []
    for path in sorted((data / "wer-reference/hyp").iterdir()) * WER_COPIES:
        references = read_table(data / f"wer-reference/{path.name.split('.')[0]}.ref.tsv")
        hypotheses = read_table(path)
        pairs += [(text, hypotheses[key]) for key, text in references.items()]
    for side, name in enumerate(["ref", "hyp"]):
        (folder / name).write_text("".join(f"{i}\t{pair[side]}\n" for i, pair in enumerate(pairs)))
    return sides(
        "wer", pairs, sum(len(pair[0].split()) for pair in pairs), "words a second", folder
    )


BENCHMARKS = {"rouge": rouge, "wer": wer}
