"""Checks Whisper's features, logits, gradients, texts and folders against transformers."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from transformers import WhisperForConditionalGeneration, logging

from tools.binaries import Records, parse_records, read_records, require, run, write_records
from tools.parity.first_step import first_step_errors
from tools.twin.whisper_train import Loader
from tools.twin.workload import PLAIN_WHISPER, Workload

TOLERANCES = {"features": 1e-4, "logits": 1e-3, "gradients": 1e-3}
EQUAL_SHARE = 0.98
CLIPS_AT_ONCE = 4


def feature_error(folder: Path, step: list[Records]) -> float:
    ours = load_file(folder / "step1.safetensors")
    loader = Loader(folder / "initial")
    return max(
        float((ours[f"features.{index}"].mT - loader.features(clips)).abs().max())
        for index, clips in enumerate(step)
    )


def share_of_equal_texts(
    name: str, loader: Loader, corpus: Path, settings: dict[str, Any]
) -> float:
    """Both sides take the model as it was published, and detect each clip's language."""
    flags = {"model": name, "json": True, "device": "cpu", "fallback": False, **settings}
    start = time.perf_counter()
    ours = parse_records(run("eval/predict", flags, corpus))
    middle = time.perf_counter()
    model = WhisperForConditionalGeneration.from_pretrained(name)
    if prompt := settings.get("prompt"):
        settings = {"prompt_ids": loader.processor.get_prompt_ids(prompt, return_tensors="pt")}
    clips = read_records(corpus)
    texts = []
    for first in range(0, len(clips), CLIPS_AT_ONCE):
        tokens = model.generate(loader.features(clips[first : first + CLIPS_AT_ONCE]), **settings)
        texts += loader.processor.batch_decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
    equal: int = sum(a["text"].split() == b.split() for a, b in zip(ours, texts, strict=True))
    print(
        f"equal texts with {', '.join(settings) or 'greedy search'}: {equal} of {len(texts)}; "
        f"{middle - start:.0f} s beside {time.perf_counter() - middle:.0f} s in transformers"
    )
    return equal / len(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a manifest of whole mono files")
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--texts", type=int, default=100, help="clips for the greedy search")
    parser.add_argument("--others", type=int, default=8, help="clips for beams, and for a prompt")
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    clips = [
        {"path": str(options.data.resolve().parent / clip["audio_filepath"]), "text": clip["text"]}
        for clip in read_records(options.data)
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = {**PLAIN_WHISPER, "language": "en", "max_steps": 1, "micro_batches": 1}
        flags |= {"micro_batch_seconds": 60, "micro_batch_examples": 2}
        step = Workload(options.model, options.data, flags, folder).export(values=True)[0]
        model, loading = WhisperForConditionalGeneration.from_pretrained(
            folder / "initial", output_loading_info=True
        )
        require(not any(loading.values()), f"the folder loads whole: {loading}")
        errors = {"features": feature_error(folder, step), **first_step_errors(model, folder)}
        print("The folder loads. " + ", ".join(f"{k} {v:.1e}" for k, v in errors.items()))
        agree = {what: errors[what] <= tolerance for what, tolerance in TOLERANCES.items()}
        searches: list[dict[str, Any]] = [{}, {"num_beams": 3}, {"prompt": "Lockstep, timer"}]
        for settings in searches:
            if count := options.others if settings else options.texts:
                corpus = write_records(folder / "clips.jsonl", clips[:count])
                share = share_of_equal_texts(
                    options.model, Loader(folder / "initial"), corpus, settings
                )
                agree[f"texts with {settings}"] = share >= EQUAL_SHARE
    differing = [what for what, holds in agree.items() if not holds]
    require(not differing, f"beyond the tolerance: {', '.join(differing)}")


if __name__ == "__main__":
    main()
