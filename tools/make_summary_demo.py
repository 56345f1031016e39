#!/usr/bin/env python3
"""Makes the synthetic corpus of notices and their summaries in trainer/demo/summaries.

A notice reports one decision among rumours about others. No decision is in both splits.
"""

import argparse
import itertools
import json
import random
from pathlib import Path

NOTICES = {"train": 1200, "dev": 100}

BODIES = ["council", "museum", "library", "school", "hospital", "railway", "harbour", "theatre"]
ACTIONS = ["open", "close", "repair", "sell", "paint", "enlarge"]
THINGS = ["garden", "bridge", "roof", "kitchen", "tower", "workshop", "gate", "archive"]
MONTHS = ["January", "March", "April", "June", "August", "October", "December"]

DECISIONS = [
    "After a long debate, the {body} voted to {action} its {thing} in {month}.",
    "In {month} the {body} is going to {action} its {thing}, its board confirmed.",
    "A plan to {action} the {thing} was approved by the {body}, and work starts in {month}.",
]
RUMOURS = [
    "Some had expected news about the {thing} instead.",
    "The {body} declined to comment.",
    "An older report from {month} was withdrawn.",
    "Nobody said who would pay.",
    "A few neighbours would rather {action} nothing at all.",
    "The meeting ended late in the evening.",
]
SUMMARY = "The {body} will {action} its {thing} in {month}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("trainer/demo/summaries"))
    out = parser.parse_args().out
    draws = random.Random(0)
    facts = [
        dict(zip(["body", "action", "thing", "month"], values, strict=True))
        for values in itertools.product(BODIES, ACTIONS, THINGS, MONTHS)
    ]
    unused = iter(draws.sample(facts, sum(NOTICES.values())))
    for split, count in NOTICES.items():
        lines = []
        for fact in itertools.islice(unused, count):
            rumours = draws.sample(RUMOURS, draws.randint(1, 3))
            sentences = [rumour.format(**draws.choice(facts)) for rumour in rumours]
            sentences.insert(draws.randint(0, len(rumours)), draws.choice(DECISIONS).format(**fact))
            lines.append(
                json.dumps({"document": " ".join(sentences), "summary": SUMMARY.format(**fact)})
            )
        (out / f"{split}.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
