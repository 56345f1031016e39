"""The kit's report, in Markdown."""

from dataclasses import dataclass
from pathlib import Path

from tools.kit.benchmarks import BENCHMARKS
from tools.kit.runner import Runner
from tools.kit.speed import Comparison

# A bug report on GitHub takes 65,536 characters.
CHARACTERS_OF_A_PART = 3000
SIDES = ["lockstep", "eager", "compiled"]


@dataclass
class Outcome:
    part: str
    seconds: float
    result: str  # "passed", or a few other words.
    remark: str = ""
    details: tuple[str, ...] = ()


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def table(titles: list[str], rows: list[str]) -> str:
    return "\n".join([row(*titles), "|---" * len(titles) + "|", *rows])


def speed_row(comparison: Comparison, runner: Runner) -> str:
    sides, benchmark = comparison.sides, BENCHMARKS[comparison.name]
    cells = [
        f"{sides[side]['speed']:,.0f} in {sides[side]['megabytes']:,.0f} MB"
        if side in sides
        else "no figure"
        for side in SIDES
    ]
    twins = [sides[side]["speed"] for side in SIDES[1:] if side in sides]
    ratio = (
        f"{sides['lockstep']['speed'] / max(twins):.2f}"
        if twins and "lockstep" in sides
        else "no figure"
    )
    caveat = " (of one twin)" if len(twins) == 1 and "lockstep" in sides else ""
    size = f"{comparison.budget(runner)} {benchmark.unit.replace('_', ' ')}"
    return row(comparison.name, size, *cells, ratio + caveat)


def shortened(details: tuple[str, ...]) -> str:
    """Keeps the start and the end of what went wrong, without tests that passed or stack frames."""
    noise = ("[ RUN", "[       OK", "[-----", "[=====", "Note: ", "note: ", "figure: ", "frame #")
    lines = [line[:300] for text in details for line in text.splitlines()]
    text = "\n".join(line for line in lines if line and not line.startswith(noise))
    half = CHARACTERS_OF_A_PART // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n...\n{text[-half:]}"


def write(
    path: Path,
    about: list[str],
    outcomes: list[Outcome],
    comparisons: list[Comparison],
    runner: Runner,
) -> None:
    parts = [row(o.part, o.result, f"{o.seconds:.0f}", o.remark) for o in outcomes]
    sections = [
        "# Lockstep's GPU kit",
        "\n".join(f"- {line}" for line in about),
        table(["Part", "Result", "Seconds", "Remark"], parts),
        "## Training in bf16 on one device",
        "Each side has its audio seconds or tokens a second, and its peak of reserved memory.",
        table(
            ["Model", "Micro-batch", "Lockstep", "PyTorch, eager", "PyTorch, compiled", "Speed-up"],
            [speed_row(comparison, runner) for comparison in comparisons],
        ),
    ]
    if runner.notes:
        sections += ["## Gradients", "\n".join(f"- {note}" for note in runner.notes)]
    for outcome in outcomes:
        if outcome.details:
            text = (
                shortened(outcome.details)
                .replace(str(runner.work), "WORK")
                .replace(str(runner.kit), "KIT")
            )
            indented = "\n".join(f"    {line}" for line in text.splitlines())
            sections += [f"## {outcome.part}: {outcome.result}", indented]
    path.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
