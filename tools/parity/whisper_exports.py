"""Scores a tuned Whisper folder in Lockstep, in transformers and, converted, in faster-whisper."""

import argparse
import importlib
import json
import tempfile
from pathlib import Path

import jiwer
from transformers import WhisperForConditionalGeneration, logging
from transformers.models.whisper.english_normalizer import BasicTextNormalizer

from tools.binaries import read_records, require, run
from tools.pypi import CTRANSLATE2, add_packages
from tools.twin.speech_data import read_samples
from tools.twin.whisper_train import Loader

TOLERANCE = 1.0


def in_transformers(model: Path, paths: list[str]) -> list[str]:
    """No argument names the language, so the folder has to."""
    network = WhisperForConditionalGeneration.from_pretrained(model)
    loader = Loader(model)
    outputs = [network.generate(loader.features([{"path": path}]))[0] for path in paths]
    return [loader.processor.decode(tokens, skip_special_tokens=True) for tokens in outputs]


def in_faster_whisper(model: Path, paths: list[str], folder: Path) -> list[str]:
    add_packages(CTRANSLATE2, folder / "packages")
    converters = importlib.import_module("ctranslate2.converters")
    side_files = ["tokenizer.json", "preprocessor_config.json"]
    converted = str(folder / "converted")
    converters.TransformersConverter(str(model), copy_files=side_files).convert(converted)
    network = importlib.import_module("faster_whisper").WhisperModel(converted, device="cpu")
    stored = json.loads((model / "generation_config.json").read_text())
    search = {"language": stored.get("language"), "beam_size": stored.get("num_beams", 1)}
    search |= {"temperature": 0, "without_timestamps": True}
    outputs = (network.transcribe(read_samples(path).numpy(), **search)[0] for path in paths)
    return ["".join(segment.text for segment in segments) for segments in outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a folder that `train` wrote")
    parser.add_argument("--data", type=Path, required=True, help="a manifest of whole mono files")
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    clips = read_records(options.data)
    paths = [str(options.data.parent / clip["audio_filepath"]) for clip in clips]
    normalize = BasicTextNormalizer()
    references = [normalize(clip["text"]) for clip in clips]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = {"model": options.model, "data": options.data, "out": folder}
        print(run("eval/evaluate", flags | {"score_normalization": "whisper_basic"}), flush=True)
        ours = json.loads((folder / "scores.json").read_text())["wer"]
        peers = {
            "faster-whisper": in_faster_whisper(options.model, paths, folder),
            "transformers": in_transformers(options.model, paths),
        }
    rates = {k: 100 * jiwer.wer(references, [*map(normalize, v)]) for k, v in peers.items()}
    print(f"WER: Lockstep {ours:.2f}, " + ", ".join(f"{k} {v:.2f}" for k, v in rates.items()))
    require(all(abs(rate - ours) <= TOLERANCE for rate in rates.values()), "the rates agree")


if __name__ == "__main__":
    main()
