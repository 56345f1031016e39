"""conformer-joint-base with 5,000 units, on the network of tools/lockstep_conformer.py."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tools.binaries import Records
from tools.kit.twins import speech
from tools.kit.twins.twin import Batch, Twin
from tools.lockstep_conformer import BLANK, Network, subsampled

SIZES = {  # At full size, and tiny.
    "blocks": (12, 1),
    "width": (256, 32),
    "heads": (4, 2),
    "feed_forward_width": (2048, 64),
    "kernel_size": (15, 15),
    "subsampling_channels": (256, 8),
    "decoder_blocks": (6, 1),
}
FEATURE_MEAN = 20.0
CTC_WEIGHT = 0.3


@functools.cache
def mel_weights() -> Tensor:
    def mel(hertz: Tensor) -> Tensor:
        return 1127 * torch.log1p(hertz / 700)

    low, high = mel(torch.tensor([20.0, 8000.0])).tolist()
    centres = torch.linspace(low, high, 82)[1:-1]
    gaps = mel(torch.linspace(0, 8000, 257))[:, None] - centres
    return (1 - gaps.abs() * 81 / (high - low)).relu()


def filter_bank(samples: Tensor) -> Tensor:
    frames = samples.unfold(0, 400, 160)
    frames = frames - frames.mean(1, keepdim=True)
    emphasised = frames - 0.97 * frames.roll(1, 1)  # The window removes the first sample.
    spectra = torch.fft.rfft(emphasised * torch.hann_window(400, periodic=False) ** 0.85, 512)
    return ((spectra.real.square() + spectra.imag.square()) @ mel_weights()).log()


class ConformerTwin(Twin):
    def __init__(self, tiny: bool, dropout: float) -> None:
        super().__init__(tiny, dropout)
        self.tiny = tiny
        self.config = {name: sizes[tiny] for name, sizes in SIZES.items()}
        self.units = ["<blank>", "<unk>", *(chr(0x4E00 + i) for i in range(48 if tiny else 4998))]
        self.network = Network(self.config, len(self.units), dropout)
        nn.init.normal_(self.network.decoder.embedding, std=0.05)

    def folder_files(self) -> dict[str, Any]:
        config = {"model_type": "lockstep-conformer", "format_version": 1, **self.config}
        return {"config.json": config, "characters.json": {"tokens": self.units}}

    def weights(self) -> Mapping[str, Tensor]:
        mean = torch.full([80], FEATURE_MEAN)
        return {
            **self.network.state_dict(),
            "features.mean": mean,
            "features.scale": torch.ones(80),
        }

    def make_examples(self, folder: Path) -> Records:
        return speech.make_clips(folder, self.tiny, self.units, units_a_second=3.5)

    @staticmethod
    def load(examples: Records) -> Batch:
        clips = [speech.read_samples(example["audio_filepath"]) for example in examples]
        return speech.speech_batch([filter_bank(clip) - FEATURE_MEAN for clip in clips], examples)

    def forward(self, batch: Batch) -> Tensor:
        states, real = self.network.encode(batch["inputs"], batch["input_lengths"])
        ctc = speech.ctc_loss(
            self.network.output(states), subsampled(batch["input_lengths"]), batch
        )
        inputs = functional.pad(batch["tokens"], (1, 0), value=BLANK)
        is_padding = functional.pad(batch["tokens"] == BLANK, (1, 0))
        targets = inputs.roll(-1, 1).masked_fill(is_padding, -100)
        logits = self.network.decoder(inputs, states, real)
        attention = functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
        return CTC_WEIGHT * ctc + (1 - CTC_WEIGHT) * attention

    def blocks_to_compile(self) -> list[nn.Module]:
        return [*self.network.blocks_to_compile(), *self.network.decoder.blocks]
