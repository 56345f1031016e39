"""Loads a Conformer that Lockstep has trained into plain PyTorch. Copy this file where you need it.

    model = Conformer(Path("runs/mine/best")).eval()
    text = model.transcribe(samples)  # One channel at 16 kHz, with full scale at 1.

It needs torch, torchaudio and safetensors, and sentencepiece for a model with such units.
`Network`, which has no files or features, needs torch alone.
"""

import json
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

BLANK = 0  # For the decoder, it starts and ends a text.


def read_units(folder: Path) -> list[str]:
    if (folder / "characters.json").exists():
        return list(json.loads((folder / "characters.json").read_bytes())["tokens"])
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    return [pieces.id_to_piece(i).replace("\u2581", " ") for i in range(len(pieces))]


def position_angles(count: int, width: int) -> Tensor:
    exponents = torch.arange(0, width, 2, dtype=torch.float64) / width
    return torch.outer(torch.arange(count), 10000.0**-exponents)


def subsampled(length: Any) -> Any:
    return ((length - 1) // 2 - 1) // 2


class Subsampling(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(1, channels, 3, stride=2)
        self.second = nn.Conv2d(channels, channels, 3, stride=2)
        self.project = nn.Linear(subsampled(80) * channels, width)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor) -> Tensor:
        x = self.second(self.first(features.unsqueeze(1)).relu_()).relu_()
        return self.project(x.permute(0, 2, 3, 1).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, hidden)
        self.dropout = nn.Dropout(dropout)
        self.project = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(self.dropout(functional.silu(self.expand(self.norm(x)))))


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)

    def forward(self, x: Tensor, real: Tensor, rotation: Tensor) -> Tensor:
        def rotate(part: Tensor) -> Tensor:
            pairs = part.unflatten(-1, (-1, 2))
            if torch.compiler.is_compiling():  # It writes no code for complex numbers.
                (x, y), (cos, sin) = pairs.unbind(-1), rotation.unbind(-1)
                return torch.stack([x * cos - y * sin, x * sin + y * cos], -1).flatten(-2)
            turned = torch.view_as_complex(pairs.to(rotation)) * torch.view_as_complex(rotation)
            return torch.view_as_real(turned).flatten(-2)

        parts = self.query_key_value(self.norm(x)).unflatten(-1, (3, self.heads, -1))
        query, key, value = parts.unbind(2)
        attended = functional.scaled_dot_product_attention(
            rotate(query).transpose(1, 2),
            rotate(key).transpose(1, 2),
            value.transpose(1, 2),
            real[:, None, None],
        )
        return self.project(attended.transpose(1, 2).flatten(2))


class Convolution(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * width)
        self.depthwise = nn.Conv1d(width, width, size, groups=width)
        self.depthwise_norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, width)

    def mix(self, x: Tensor) -> Tensor:
        # As a 2-D convolution it stays channels-last, which is over twice as fast on the CPU.
        weight, bias = self.depthwise.weight[..., None], self.depthwise.bias
        padding = (weight.size(2) // 2, 0)
        image = functional.conv2d(x.mT[..., None], weight, bias, padding=padding, groups=len(bias))
        return image[..., 0].mT

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        gated = functional.glu(self.expand(self.norm(x))) * real[..., None]
        return self.project(functional.silu(self.depthwise_norm(self.mix(gated))))


class Block(nn.Module):
    def __init__(self, config: dict[str, int], dropout: float) -> None:
        super().__init__()
        width = config["width"]
        self.feed_forward_in = FeedForward(width, config["feed_forward_width"], dropout)
        self.attention = SelfAttention(width, config["heads"])
        self.convolution = Convolution(width, config["kernel_size"])
        self.feed_forward_out = FeedForward(width, config["feed_forward_width"], dropout)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, real: Tensor, rotation: Tensor) -> Tensor:
        x = x.add(self.dropout(self.feed_forward_in(x)), alpha=0.5)
        x = x + self.dropout(self.attention(x, real, rotation))
        x = x + self.dropout(self.convolution(x, real))
        x = x.add(self.dropout(self.feed_forward_out(x)), alpha=0.5)
        return self.norm(x)


class Decoder(nn.Module):
    def __init__(self, config: dict[str, int], units: int, dropout: float) -> None:
        super().__init__()
        shape = config["width"], config["heads"], config["feed_forward_width"], dropout
        self.embedding = nn.Parameter(torch.empty(units, config["width"]))
        self.blocks = nn.ModuleList(
            nn.TransformerDecoderLayer(*shape, batch_first=True, norm_first=True)
            for _ in range(config["decoder_blocks"])
        )
        for block in self.blocks:  # As in Lockstep, attention's weights have no dropout.
            block.self_attn.dropout = block.multihead_attn.dropout = 0.0
        self.norm = nn.LayerNorm(config["width"])
        self.output = nn.Linear(config["width"], units)

    def forward(self, tokens: Tensor, states: Tensor, real: Tensor) -> Tensor:
        """The logits of what follows each of the tokens, whose rows start with BLANK."""
        length, width = tokens.size(1), states.size(2)
        angles = position_angles(length, width)
        waves = (
            torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(states, non_blocking=True)
        )
        x = self.embedding[tokens] * math.sqrt(width) + waves
        later = nn.Transformer.generate_square_subsequent_mask(length, x.device)
        for block in self.blocks:
            x = block(x, states, later, memory_key_padding_mask=~real, tgt_is_causal=True)
        return self.output(self.norm(x))


class Network(nn.Module):
    def __init__(self, config: dict[str, int], units: int, dropout: float) -> None:
        super().__init__()
        self.head_width = config["width"] // config["heads"]
        self.subsampling = Subsampling(config["subsampling_channels"], config["width"])
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.ModuleList(Block(config, dropout) for _ in range(config["blocks"]))
        self.output = nn.Linear(config["width"], units)
        if config.get("decoder_blocks"):
            self.decoder = Decoder(config, units, dropout)

    def blocks_to_compile(self) -> list[nn.Module]:
        """It exempts their convolutions, whose backward pass would compile for each length."""
        for block in self.blocks:
            block.convolution.mix = torch.compiler.disable(block.convolution.mix)
        return list(self.blocks)

    def encode(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """From [clip, frame, bin] and each clip's frames: the states, and which are not padding."""
        x = self.subsampling(features)
        x = self.dropout(x * math.sqrt(x.size(2)))
        real = torch.arange(x.size(1)) < subsampled(frames.cpu())[:, None]
        real = real.to(x.device, non_blocking=True)
        angles = position_angles(x.size(1), self.head_width)[:, None]
        rotation = (
            torch.stack([angles.cos(), angles.sin()], -1).float().to(x.device, non_blocking=True)
        )
        for block in self.blocks:
            x = block(x, real, rotation)
        return x, real

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        """CTC's logits."""
        return self.output(self.encode(features, frames)[0])


class Conformer(Network):
    def __init__(self, folder: Path, dropout: float = 0.0) -> None:
        from safetensors.torch import load_file

        config = json.loads((folder / "config.json").read_bytes())
        if config.get("format_version") != 1:
            raise ValueError(f"{folder} is not a Conformer of format version 1")
        units = read_units(folder)
        super().__init__(config, len(units), dropout)
        self.units = units
        weights = load_file(folder / "model.safetensors")
        self.mean, self.scale = weights.pop("features.mean"), weights.pop("features.scale")
        self.load_state_dict(weights)

    def features(self, samples: Tensor) -> Tensor:
        from torchaudio.compliance import kaldi

        return (kaldi.fbank(samples[None] * 32768, num_mel_bins=80) - self.mean) * self.scale

    def transcribe(self, samples: Tensor) -> str:
        """By CTC's best path."""
        features = self.features(samples).to(self.output.weight.device)
        with torch.no_grad():
            path = self(features[None], torch.tensor([len(features)]))[0].argmax(-1)
        tokens = [token for token in path.unique_consecutive().tolist() if token != BLANK]
        return " ".join("".join(self.units[token] for token in tokens).split())
