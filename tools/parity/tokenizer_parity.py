"""Checks token ids and decoded text against transformers, on corpora and on random Unicode."""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer, PreTrainedTokenizerFast, logging

from tools.binaries import parse_records, read_records, require, run, write_records

MODELS = ["facebook/bart-base", "openai/whisper-tiny", "HuggingFaceTB/SmolLM2-135M-Instruct"]
# The rules for words turn on these, which a uniform draw would rarely put side by side.
TRICKY = [
    *" \t\n\r\x0b\x1c\x85\xa0\u2003\u2028\u200b\ufeff\x00\x04'aZé\u0301ßK09²½Ⅷ٣.-_天😀",
    "  ",
    "'s",
    "'ll",
]


def random_text(draw: random.Random) -> str:
    def character() -> str:
        if draw.random() < 0.5:
            return str(draw.choice(TRICKY))
        code = draw.randrange(draw.choice([0x80, 0x800, 0x10000, 0x20000, 0x110000]))
        return "?" if 0xD800 <= code < 0xE000 else chr(code)

    return "".join(character() for _ in range(draw.randrange(40)))


def corpus_texts(folders: list[Path]) -> list[str]:
    """Every string of every record, with a list both joined and item by item."""
    texts = []
    for path in sorted(path for folder in folders for path in folder.glob("*.jsonl")):
        for value in (value for record in read_records(path) for value in record.values()):
            items = [
                item
                for item in (value if isinstance(value, list) else [value])
                if isinstance(item, str)
            ]
            texts += [*items, " ".join(items)] if len(items) > 1 else items
    return texts


def compare(folder: Path, reference: Any, texts: list[str], work: Path) -> tuple[int, str]:
    """Returns the number of texts that agree, and a line about the times."""
    corpus = write_records(work / "texts.jsonl", [{"text": text} for text in texts])
    load, *ours = parse_records(run("tools/parity/export_tokens", {}, folder, corpus))
    # A tokenizer.json stores the limits of its last call, which transformers sets anew in each.
    reference.backend_tokenizer.no_truncation()
    reference.backend_tokenizer.no_padding()
    start = time.perf_counter()
    theirs = [
        reference.backend_tokenizer.encode(text, add_special_tokens=False).ids for text in texts
    ]
    ratio = (time.perf_counter() - start) / sum(record["seconds"] for record in ours)
    decoded = reference.backend_tokenizer.decode_batch(theirs, skip_special_tokens=True)
    equal = sum(
        record["tokens"] == ids and record["text"] == text
        for record, ids, text in zip(ours, theirs, decoded, strict=True)
    )
    return equal, f"loaded in {load['load_seconds']:.2f} s, encodes {ratio:.1f} times as fast"


def check(model: str, sets: dict[str, list[str]], work: Path) -> bool:
    folder = Path(
        model
        if Path(model).is_dir()
        else snapshot_download(model, allow_patterns=["*.json", "*.txt"])
    )
    references = {"AutoTokenizer": AutoTokenizer.from_pretrained(folder)}
    # transformers 5 builds GPT2Tokenizer without the step that splits SmolLM2's digits.
    if "Digits" in json.dumps(json.loads((folder / "tokenizer.json").read_text())["pre_tokenizer"]):
        references["tokenizer.json"] = PreTrainedTokenizerFast(
            tokenizer_file=str(folder / "tokenizer.json")
        )
    passed = True
    for name, texts in sets.items():
        for kind, reference in references.items():
            equal, times = compare(folder, reference, texts, work)
            print(f"{model}, {name}, {kind}: {equal} of {len(texts)} equal; {times}")
        passed &= equal == len(texts)  # The last reference decides.
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--corpora", type=Path, nargs="+", required=True, help="folders of JSON Lines"
    )
    parser.add_argument("--models", nargs="+", default=MODELS, help="folders or hub names")
    parser.add_argument("--random", type=int, default=100_000, help="texts of random Unicode")
    options = parser.parse_args()
    logging.set_verbosity_error()
    draw = random.Random(0)
    sets = {
        "corpora": corpus_texts(options.corpora),
        "random": [random_text(draw) for _ in range(options.random)],
    }
    require(sets["corpora"], "the folders have texts")
    with tempfile.TemporaryDirectory() as work:
        results = [check(model, sets, Path(work)) for model in options.models]
    if not all(results):
        sys.exit("Lockstep and transformers differ")


if __name__ == "__main__":
    main()
