"""Trains Whisper with transformers, on the batches of an exported run without joined clips."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

from tools.twin import ddp
from tools.twin.speech_data import SAMPLE_RATE, read_samples
from tools.twin.t5_train import IGNORED, Examples


class Loader:
    def __init__(self, folder: Path) -> None:
        self.processor = WhisperProcessor.from_pretrained(folder)
        stored = json.loads((folder / "generation_config.json").read_text())
        self.processor.tokenizer.set_prefix_tokens(stored.get("language"), stored.get("task"))

    def labels(self, clip: dict[str, Any]) -> Tensor:
        """The model puts the start token before them itself."""
        return torch.tensor(self.processor.tokenizer(" " + clip["text"]).input_ids[1:])

    def features(self, clips: Examples) -> Tensor:
        samples = [read_samples(clip["path"]).numpy() for clip in clips]
        extract = self.processor.feature_extractor
        return extract(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features

    def batch(self, clips: Examples) -> dict[str, Tensor]:
        labels = pad_sequence([self.labels(clip) for clip in clips], True, IGNORED)
        return {"input_features": self.features(clips), "labels": labels}


class Loss(torch.nn.Module):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.loader = Loader(options.export / "initial")
        self.whisper = WhisperForConditionalGeneration.from_pretrained(
            options.export / "initial", attn_implementation=options.attention
        ).train()
        self.whisper.model.encoder.embed_positions.requires_grad_(False)
        if options.compile == "blocks":
            ddp.compile_each(self.whisper.model.encoder.layers)

    def forward(self, clips: Examples, step_tokens: int) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # The feature extractor fails in bf16.
            batch = self.loader.batch(clips)
        tokens = (batch["labels"] != IGNORED).sum()
        return self.whisper(**batch, use_cache=False).loss * tokens / step_tokens


def train(rank: int, options: argparse.Namespace) -> None:
    logging.disable_progress_bar()
    loss = Loss(options)
    steps = []
    for step in json.loads((options.export / "plan.json").read_text()):
        tokens = sum(len(loss.loader.labels(clip)) for clips in step for clip in clips)
        steps.append([(clips, tokens) for clips in ddp.share(step, rank)])
    ddp.train(loss, steps, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attention", choices=["eager", "sdpa"], default="sdpa")
    ddp.launch(train, parser)
