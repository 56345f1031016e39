"""The benchmarks of trained models. They time all of `predict`, and the peer without its loading.

Each side takes its fastest setting among those that score nearly as well as its own fp32.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from tools.binaries import (
    Command,
    Flags,
    Records,
    arguments,
    binary,
    read_records,
    require,
    run,
    write_records,
)
from tools.twin import flops, memory
from tools.twin.sides import Choices, Figures, Side, Sides, fastest
from tools.twin.workload import RANKS

SCORE_TOLERANCE = 0.5


@dataclass(frozen=True)
class Inference:
    kind: str  # It names a writer in inference_peer.py.
    model: str
    corpus: str  # Under --data.
    examples: int
    search: Flags  # Both sides take these.
    own_flags: Flags
    own_choices: Choices
    peer_choices: Choices

    @property
    def is_speech(self) -> bool:
        return self.kind != "summarizer"

    def records(self, data: Path) -> Records:
        path = data / self.corpus
        return [
            record | {"audio_filepath": str(path.parent / record["audio_filepath"])}
            if self.is_speech
            else {"id": str(i), "document": " ".join(record["source"]), "summary": record["target"]}
            for i, record in enumerate(read_records(path)[: self.examples])
        ]

    def score(self, records: Records, texts: list[str], folder: Path) -> float:
        """Returns the WER, or rougeL."""
        outputs = [{"id": r["id"], "text": t} for r, t in zip(records, texts, strict=True)]
        flags: dict[str, object] = {"ref": folder / "corpus.jsonl", "json": True, "bootstrap": 0}
        flags |= {"hyp": write_records(folder / "outputs.jsonl", outputs), "metric": "rouge"}
        if self.is_speech:
            flags |= {"metric": "wer", "normalize_text": "whisper_english"}
        return float(json.loads(run("eval/score", flags))["wer" if self.is_speech else "rougeL"])

    def operations(self, records: Records, texts: list[str]) -> float:
        model = flops.Model.of_the_hub(self.model)
        if self.kind == "wav2vec2":
            return sum(sum(model.wav2vec2_forward_flops(r["duration"])) for r in records)
        tokenizer = AutoTokenizer.from_pretrained(self.model)
        beams = int(str(self.search["num_beams"]))
        total = 0.0
        for record, text in zip(records, texts, strict=True):
            written = beams * len(tokenizer(text, verbose=False).input_ids)
            if self.is_speech:
                windows = -(-record["duration"] // 30)
                frames = model.config["max_source_positions"]
                total += windows * model.search_flops(frames, written / windows)
            else:
                read = len(tokenizer(record["document"], truncation=True).input_ids)
                total += model.search_flops(read, written)
        return total

    def side(self, records: Records, folder: Path, command: Command) -> Side:
        work = sum(record["duration"] if self.is_speech else 1 for record in records)

        def time_once() -> Figures:
            start = time.perf_counter()
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            seconds = time.perf_counter() - start
            require(result.returncode == 0, result.stderr.strip().rpartition("\n")[2])
            if command[0] == sys.executable:
                seconds, texts = json.loads(result.stdout).values()
            else:
                texts = [line.rpartition("\t")[2] for line in result.stdout.split("\n")[:-1]]
            return {
                "throughput": work / seconds,
                "gflops": self.operations(records, texts) / seconds / 1e9,
                "score": self.score(records, texts, folder),
            }

        return Side(time_once, lambda: memory.peak_of(command))

    def fastest_options(self, choices: Choices, side_of: Callable[[Flags], Side]) -> Flags:
        scores: list[float] = []

        def speed(options: Flags) -> float:
            figures = side_of(options).time()
            scores.append(figures["score"])
            loss = (scores[-1] - scores[0]) * (1 if self.is_speech else -1)
            print(f"{options} scores {scores[-1]:.2f}", file=sys.stderr)
            return figures["throughput"] if loss <= SCORE_TOLERANCE else 0

        return fastest({"precision": [*flops.fast_precisions(), "int8"], **choices}, speed)

    def sides(self, data: Path, folder: Path) -> Sides:
        records = self.records(data)
        corpus = write_records(folder / "corpus.jsonl", records)
        # A run without input downloads the model, so that no timed run waits for the hub.
        predict, offline = str(binary("eval/predict")), ["env", "HF_HUB_OFFLINE=1"]
        fetch = [predict, f"--model={self.model}"]
        subprocess.run(fetch, input=b"", capture_output=True, check=False)

        def ours(options: Flags) -> Side:
            flags = {"model": self.model, **self.search, **self.own_flags, **options}
            flags |= {"device": "cpu", "nproc": RANKS // int(str(options["threads"]))}
            return self.side(records, folder, [*offline, predict, *arguments(flags), str(corpus)])

        def peer(options: Flags) -> Side:
            flags = {"kind": self.kind, "model": self.model, "folder": folder, **self.search}
            command = [sys.executable, "-m", "tools.twin.inference_peer"]
            return self.side(records, folder, command + arguments({**flags, **options}))

        own_options = self.fastest_options(self.own_choices, ours)
        peer_options = self.fastest_options(self.peer_choices, peer)
        about: dict[str, Any] = {
            "unit": "audio seconds a second" if self.is_speech else "abstracts a second",
            **flops.settings_and_rates(own_options, peer_options),
        }
        return Sides(ours(own_options), peer(peer_options), about)


EITHER_WAY = {"threads": [1, RANKS]}


def summaries(model: str, prefix: str, examples: int) -> Inference:
    search = {"prefix": prefix, "num_beams": 4, "max_new_tokens": 48, "no_repeat_ngram_size": 3}
    own = {**EITHER_WAY, "eval_batch_tokens": [4096, 8192]}
    peer = {**EITHER_WAY, "batch": [16, 32]}
    corpus, limit = "scitldr-a/dev.jsonl", {"max_source_tokens": 512}
    return Inference("summarizer", model, corpus, examples, search, limit, own, peer)


def whisper(corpus: str, examples: int, threads: Choices) -> Inference:
    """faster-whisper's batched pipeline never samples a window again, so neither does Lockstep."""
    own_flags = {"language": "en", "fallback": False}
    peer = {**threads, "batch": [8, 16]}
    model = "openai/whisper-tiny"
    return Inference("whisper", model, corpus, examples, {"num_beams": 5}, own_flags, threads, peer)


CLIPS = "librispeech-test/test.jsonl"
BENCHMARKS = {
    "t5_summaries": summaries("google-t5/t5-small", "summarize: ", 128),
    "bart_summaries": summaries("facebook/bart-base", "", 64),
    "whisper_clips": whisper(CLIPS, 48, EITHER_WAY),
    "whisper_recording": whisper("lj-long/test.jsonl", 1, {"threads": [RANKS]}),
    "wav2vec2_clips": Inference(
        "wav2vec2", "facebook/wav2vec2-base-960h", CLIPS, 32, {}, {}, EITHER_WAY, EITHER_WAY
    ),
}
