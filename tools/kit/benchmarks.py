"""The work on which the kit times Lockstep and the twins."""

from dataclasses import dataclass

from tools.binaries import Flags

MICRO_BATCHES = 4
# Each side runs so many steps untimed, and then as many timed.
STEPS = 10
# Both sides load ahead, so without further steps the last timed ones would load nothing.
ALL_STEPS = 2 * STEPS + 5


@dataclass(frozen=True)
class Benchmark:
    twin: str  # A class in the package `twins`.
    unit: str  # As in the keys of metrics.jsonl.
    budget_flag: str
    budget: int  # Of a micro-batch, on a GPU of 80 GB.
    tiny_budget: int
    training_flags: Flags  # They turn off the augmentation, which the twins lack.
    evaluation_flags: Flags  # They keep the decoding short.


BENCHMARKS = {
    "conformer-joint-base": Benchmark(
        "conformer.ConformerTwin",
        "audio_seconds",
        "micro_batch_seconds",
        800,
        6,
        {"speeds": 1, "frequency_masks": 0, "time_masks": 0},
        {"decoder": "ctc_greedy"},
    ),
    "wav2vec2-base": Benchmark(
        "wav2vec2.Wav2Vec2Twin",
        "audio_seconds",
        "micro_batch_seconds",
        400,
        4,
        {"speeds": 1, "mask_time_prob": 0, "layer_drop": 0},
        {},
    ),
    "whisper-small": Benchmark(
        "whisper.WhisperTwin",
        "audio_seconds",
        "micro_batch_seconds",
        480,
        4,
        {"join_clips": False, "frequency_masks": 0, "time_masks": 0},
        {"fallback": False},
    ),
    "t5-small": Benchmark(
        "t5.T5Twin", "tokens", "micro_batch_tokens", 32768, 256, {}, {"max_new_tokens": 4}
    ),
}
