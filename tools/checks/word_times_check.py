"""Checks the word times of a long recording against the known starts of its sentences."""

import argparse
import difflib
import json
import re
from pathlib import Path

from tools.binaries import read_records, require, run

TOLERANCE_SECONDS = 0.5
LEAST_SHARE = 0.9


def plain(word: str) -> str:
    return re.sub(r"\W", "", word.lower())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument(
        "--segments", type=Path, required=True, help="a manifest of one recording, with offsets"
    )
    options = parser.parse_args()
    segments = read_records(options.segments)
    recording = options.segments.parent / segments[0]["audio_filepath"]
    heard = json.loads(run("eval/predict", {"model": options.model, "json": True}, recording))
    said: list[str] = []
    starts = {}
    for segment in segments:
        starts[len(said)] = segment["offset"]
        said += map(plain, segment["text"].replace("-", " ").split())
    words = [plain(word["word"]) for word in heard["words"]]
    close = 0
    # A word that was misheard takes the time of what stands in its place.
    for _, first, end, own, _ in difflib.SequenceMatcher(None, said, words, False).get_opcodes():
        for place in starts.keys() & range(first, end):
            word = heard["words"][min(own + place - first, len(words) - 1)]
            close += abs(word["start"] - starts[place]) <= TOLERANCE_SECONDS
    print(f"{close} of {len(starts)} segments' first words start within {TOLERANCE_SECONDS} s")
    require(close >= LEAST_SHARE * len(starts), "the words are on time")


if __name__ == "__main__":
    main()
