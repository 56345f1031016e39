"""From audio files to batches, with the libraries that a PyTorch user would take."""

import json
import random
from pathlib import Path
from typing import NamedTuple, TypedDict

import soundfile
import soxr
import torch
from safetensors.torch import load_file
from torch import Tensor
from torchaudio.compliance import kaldi

SAMPLE_RATE = 16000


class Clip(TypedDict):
    path: str
    text: str
    seconds: float


class Batch(NamedTuple):
    features: Tensor
    frames: Tensor
    tokens: Tensor
    token_counts: Tensor


def read_samples(path: str, speed: float = 1.0) -> Tensor:
    samples, rate = soundfile.read(path, dtype="float32")
    if rate * speed != SAMPLE_RATE:
        samples = soxr.resample(samples, rate * speed, SAMPLE_RATE)
    return torch.from_numpy(samples)


def filter_bank(path: str, speed: float = 1.0) -> Tensor:
    return kaldi.fbank(read_samples(path, speed)[None] * 32768, num_mel_bins=80)


def mask(features: Tensor) -> None:
    """SpecAugment with the defaults of `train`."""
    for axis, limit in [(1, 15), (1, 15)] + [(0, min(40, len(features) // 10))] * 2:
        width = random.randint(0, limit)
        features.narrow(axis, random.randint(0, features.size(axis) - width), width).zero_()


class Loader:
    def __init__(self, folder: Path, augment: bool) -> None:
        weights = load_file(folder / "model.safetensors")
        self.mean, self.scale = weights["features.mean"], weights["features.scale"]
        tokens = json.loads((folder / "characters.json").read_text())["tokens"]
        self.ids = {token: index for index, token in enumerate(tokens)}
        self.augment = augment

    def features(self, clip: Clip) -> Tensor:
        speed = random.choice([0.9, 1.0, 1.1]) if self.augment else 1.0
        features = (filter_bank(clip["path"], speed) - self.mean) * self.scale
        if self.augment:
            mask(features)
        return features

    def batch(self, clips: list[Clip]) -> Batch:
        features = [self.features(clip) for clip in clips]
        return Batch(
            torch.nn.utils.rnn.pad_sequence(features, batch_first=True),
            torch.tensor([len(clip) for clip in features]),
            torch.tensor([self.ids[character] for clip in clips for character in clip["text"]]),
            torch.tensor([len(clip["text"]) for clip in clips]),
        )

    def batches(self, micro_batches: list[list[Clip]]) -> list[Batch]:
        return [self.batch(clips) for clips in micro_batches]
