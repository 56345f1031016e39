"""Checks the rules whisper_english and whisper_basic against the normalizers of transformers."""

import argparse
import json
import random
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download
from transformers.models.whisper import english_normalizer

from tools.binaries import parse_records, require, run, write_records

ODD_WORDS = """0 1 7 00 05 12 100 2000 1,000 3.5 3.50 0.25 .5 1.2.3 1st 2 nd 60 s $ $5 €0.07 £1 ¢3
5% % - + . , ' ( ) [ ] < > (so) [noise] a half and a half um hmm café œuvre STRASSE ß ½ ² x2 it's
he'd been gone got done I'm we've they're she'll don't shouldn't've e.g. Mr. dr _ colour
archaeology the"""


def transcripts(folder: Path) -> Iterator[str]:
    """Yields the texts of all records in JSON Lines, and all lines of text files and tables."""
    for path in sorted(folder.rglob("*")):
        if path.suffix in [".txt", ".tsv", ".csv", ".trn"]:
            yield from path.read_text(errors="replace").splitlines()
        for line in path.read_text().split("\n") if path.suffix == ".jsonl" else []:
            record = json.loads(line) if line.startswith("{") else {}
            yield from (value for value in record.values() if isinstance(value, str))


def random_texts(english: english_normalizer.EnglishTextNormalizer, count: int) -> list[str]:
    numbers = sorted(english.standardize_numbers.words)
    common = [
        *sorted(english.standardize_numbers.decimals),
        "hundred",
        "and",
        "point",
        "and a half",
    ]
    replaced = [pattern.replace(r"\b", "") for pattern in english.replacers]
    pools = [numbers, common, replaced, ODD_WORDS.split(), ODD_WORDS.split()]
    draw = random.Random(0)
    return [
        "".join(
            draw.choice(draw.choice(pools)) + draw.choice("      -") * (draw.random() < 0.9)
            for _ in range(draw.randint(1, 10))
        )
        for _ in range(count)
    ]


def has_marks(text: str) -> bool:
    plain = unicodedata.normalize("NFKC", text.lower())
    return any(unicodedata.category(character).startswith("M") for character in plain)


def compare(name: str, texts: list[str], normalizers: dict[str, Callable[[str], str]]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = write_records(Path(folder) / "texts.jsonl", [{"text": text} for text in texts])
        records = parse_records(run("tools/parity/export_text", {}, path))
    wrong = 0
    for rule, normalizer in normalizers.items():
        # Lockstep's basic rule differs on purpose where there are combining marks.
        cases = [
            (text, record[rule], " ".join(normalizer(text).split()))
            for text, record in zip(texts, records, strict=True)
            if rule == "whisper_english" or not has_marks(text)
        ]
        differing = [case for case in cases if case[1] != unicodedata.normalize("NFC", case[2])]
        print(f"{rule}, {name}: {len(cases) - len(differing)} of {len(cases)} equal")
        for case in sorted(differing, key=lambda case: len(case[0]))[:5]:
            print("  {!r} gives {!r}, and not {!r}".format(*(part[:200] for part in case)))
        wrong += len(differing)
    return wrong == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with corpora in it")
    parser.add_argument(
        "--random", type=int, default=100_000, help="texts of numbers and odd words"
    )
    options = parser.parse_args()
    spellings = Path(hf_hub_download("openai/whisper-tiny", "normalizer.json")).read_text()
    english = english_normalizer.EnglishTextNormalizer(json.loads(spellings))
    normalizers = {
        "whisper_english": english,
        "whisper_basic": english_normalizer.BasicTextNormalizer(),
    }
    real = sorted({text for text in transcripts(options.data) if not re.search("[\0-\x08]", text)})
    agree = compare("corpora", real, normalizers)
    agree &= compare("random", random_texts(english, options.random), normalizers)
    require(agree, "the normalizers agree")


if __name__ == "__main__":
    main()
