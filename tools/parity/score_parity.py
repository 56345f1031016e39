"""Checks //eval:score against rouge-score, NLTK, jiwer and published scores."""

import argparse
import itertools
import json
import pickle
import random
import sys
import tempfile
from pathlib import Path

import jiwer
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer

from tools.binaries import Flags, Records, parse_records, read_records, run, write_records
from tools.twin.scoring_sides import read_table

TYPES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
TOLERANCE = 1e-5
# fmt: off
ENDINGS = [
    "", "s", "ies", "ied", "eed", "ed", "ing", "y", "ational", "tional", "alli", "ally", "logy",
    "ization", "iveness", "bility", "fully", "icate", "ement", "sion", "ion", "e", "ll", "ousness",
]
# fmt: on


def rouge_error(folder: Path, cases: Records, flags: Flags) -> float:
    """Each case has `target`, `prediction`, and `expected`: [P, R, F] for some of the types."""
    files = {
        flag: write_records(folder / flag, [{"text": case[key]} for case in cases])
        for flag, key in [("ref", "target"), ("hyp", "prediction")]
    }
    run("eval/score", {"metric": "rouge", "per_example": folder / "scores", **files, **flags})
    return float(
        max(
            abs(ours[name + part] / 100 - value)
            for case, ours in zip(cases, read_records(folder / "scores"), strict=True)
            for name, values in case["expected"].items()
            for part, value in zip(["_precision", "_recall", ""], values, strict=True)
        )
    )


def stored_rouge_errors(folder: Path, data: Path) -> dict[str, float]:
    scitldr = read_records(data / "rouge-reference/scitldr_rouge_score_0.1.2.jsonl")
    google = read_records(data / "rouge-reference/google/expected_rouge155.jsonl")
    errors = {}
    for stem, key in [(False, "nostem"), (True, "stem")]:
        cases = [case | {"expected": case[key]} for case in scitldr] + [
            case | {"expected": {case["metric"]: [case["precision"], case["recall"], case["f"]]}}
            for case in google
            if case["stem"] == stem
        ]
        errors[f"ROUGE, {len(cases)} stored cases, {key}"] = rouge_error(
            folder, cases, {"rouge_stem": stem}
        )
    return errors


def random_rouge_error(folder: Path) -> float:
    """Few distinct words make many ties, where the choice among subsequences shows."""
    draws = random.Random(0)
    words = ["a", "b", "Cats", "cat", "running", "\n", "\n", "3.5", "\u0130t", "é", "x-y"]

    def text() -> str:
        return " ".join(draws.choices(words, k=draws.choice([0, 3, 20, 150])))

    scorer = RougeScorer(TYPES, use_stemmer=True)
    cases: Records = [{"target": [text(), text()], "prediction": text()} for _ in range(300)]
    for case in cases:
        case["expected"] = scorer.score_multi(case["target"], case["prediction"])
    return rouge_error(folder, cases, {})


def analysed(folder: Path, texts: list[str]) -> Records:
    path = write_records(folder / "texts", [{"text": text} for text in texts])
    return parse_records(run("tools/parity/export_text", {}, path))


def count_other_stems(folder: Path, texts: list[str]) -> tuple[int, int]:
    draws = random.Random(0)
    words = {word for text in texts for word in DefaultTokenizer().tokenize(text)}
    for _ in range(50_000):
        stem = "".join(draws.choices("aeiyyblstzwxg", k=draws.randint(0, 6)))
        words.add(stem + "".join(draws.choices(ENDINGS, k=2)))
    tokenizer = DefaultTokenizer(use_stemmer=True)
    pairs = zip(sorted(words), analysed(folder, sorted(words)), strict=True)
    return sum(ours["tokens"] != tokenizer.tokenize(word) for word, ours in pairs), len(words)


def word_errors_agree(data: Path) -> bool:
    agree = True
    for hyp in sorted((data / "wer-reference/hyp").iterdir()):
        ref = data / f"wer-reference/{hyp.name.split('.')[0]}.ref.tsv"
        ours = json.loads(
            run("eval/score", {"metric": "wer", "ref": ref, "hyp": hyp, "json": True})
        )
        references, hypotheses = read_table(ref), read_table(hyp)
        theirs = jiwer.process_words(
            list(references.values()), [hypotheses[key] for key in references]
        )
        errors = theirs.substitutions + theirs.insertions + theirs.deletions
        print(f"{hyp.name}: {ours['word_errors']} word errors, and by jiwer {errors}")
        agree &= ours["word_errors"] == errors
    return agree


def print_sentence_agreement(folder: Path, texts: list[str], punkt: Path) -> None:
    def ends(sentences: list[str]) -> set[int]:
        sizes = [len("".join(sentence.split())) for sentence in sentences]
        return set(itertools.accumulate(sizes[:-1]))

    splitter = pickle.loads(punkt.read_bytes())
    ours = [ends(record["sentences"]) for record in analysed(folder, texts)]
    theirs = [ends(splitter.tokenize(text)) for text in texts]
    both = sum(len(a & b) for a, b in zip(ours, theirs, strict=True))
    same = sum(a == b for a, b in zip(ours, theirs, strict=True))
    print(
        f"sentence ends: {sum(map(len, ours))} ours, {sum(map(len, theirs))} Punkt's, {both} in "
        f"common; {same} of {len(texts)} texts are split alike"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="holds rouge-reference/, wer-reference/, scitldr-a/"
    )
    parser.add_argument("--punkt", type=Path, help="NLTK's punkt/PY3/english.pickle; needs --data")
    options = parser.parse_args()
    papers = read_records(options.data / "scitldr-a/test.jsonl") if options.data else []
    # Without line breaks, like generated text.
    abstracts = [" ".join(" ".join(paper["source"]).split()) for paper in papers]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        errors = {"ROUGE, 300 random cases": random_rouge_error(folder)}
        errors |= stored_rouge_errors(folder, options.data) if options.data else {}
        for what, error in errors.items():
            print(f"{what}: {error:.1e}")
        other_stems, words = count_other_stems(folder, abstracts)
        print(f"stems: {other_stems} of {words} words differ from NLTK's")
        if options.punkt:
            print_sentence_agreement(folder, abstracts, options.punkt)
    words_agree = not options.data or word_errors_agree(options.data)
    if other_stems > 0 or max(errors.values()) > TOLERANCE or not words_agree:
        sys.exit("a score differs from its reference")


if __name__ == "__main__":
    main()
