"""What the twins of recognizers share: clips of noise with random texts, and the CTC loss."""

import random
import wave
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from tools.binaries import Records
from tools.kit.twins.twin import Batch, bytes_of, padded

RATE = 16000


def make_clips(
    folder: Path, tiny: bool, units: Sequence[str], units_a_second: float, length: float = 0
) -> Records:
    """Without a length, clips have 8 to 16 s as in LibriSpeech. Texts lack the first five units."""
    clips = []
    for index in range(64):
        seconds = length or random.uniform(8, 16) / (8 if tiny else 1)
        path = folder / f"{index}.wav"
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes(bytes_of((1000 * torch.randn(round(seconds * RATE))).short()))
        tokens = random.choices(range(5, len(units)), k=round(seconds * units_a_second))
        text = "".join(units[token] for token in tokens)
        clips.append({"audio_filepath": str(path), "text": text, "ids": tokens, "length": seconds})
    return clips


def read_samples(path: str) -> Tensor:
    """On the scale of 16-bit integers."""
    with wave.open(path) as file:
        data = bytearray(file.readframes(file.getnframes()))
    return torch.frombuffer(data, dtype=torch.int16).float()


def speech_batch(inputs: list[Tensor], clips: Records) -> Batch:
    return {
        "inputs": torch.nn.utils.rnn.pad_sequence(inputs, batch_first=True),
        "input_lengths": torch.tensor([len(clip) for clip in inputs]),
        "tokens": padded([clip["ids"] for clip in clips], 0),
        "token_lengths": torch.tensor([len(clip["ids"]) for clip in clips]),
    }


def ctc_loss(logits: Tensor, frames: Tensor, batch: Batch) -> Tensor:
    scores = logits.float().log_softmax(-1).transpose(0, 1)
    losses = functional.ctc_loss(scores, batch["tokens"], frames, batch["token_lengths"], 0, "none")
    return losses.mean()
