"""Scores texts with rouge-score or jiwer, and prints the seconds that the scoring alone took.

score_peer.py rouge|wer PAIRS.json
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path


def scoring(metric: str, references: list[str], hypotheses: list[str]) -> Callable[[], object]:
    # Each is imported only where it is used, so that the other takes no memory.
    if metric == "wer":
        import jiwer

        return lambda: jiwer.process_words(references, hypotheses)
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"], use_stemmer=True)
    return lambda: list(map(scorer.score, references, hypotheses))


if __name__ == "__main__":
    pairs = json.loads(Path(sys.argv[2]).read_text())
    work = scoring(sys.argv[1], [pair[0] for pair in pairs], [pair[1] for pair in pairs])
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start)
