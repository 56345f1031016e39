"""Lockstep's Conformer in plain PyTorch. It loads Lockstep's model folders."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional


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
            pairs = torch.view_as_complex(part.unflatten(-1, (-1, 2)))
            return torch.view_as_real(pairs * rotation).flatten(-2)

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

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        gated = functional.glu(self.expand(self.norm(x))) * real[..., None]
        # As a 2-D convolution it stays channels-last, which is over twice as fast on the CPU.
        weight, bias = self.depthwise.weight[..., None], self.depthwise.bias
        padding = (weight.size(2) // 2, 0)
        image = functional.conv2d(
            gated.mT[..., None], weight, bias, padding=padding, groups=len(bias)
        )
        mixed = image[..., 0].mT
        return self.project(functional.silu(self.depthwise_norm(mixed)))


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


class Conformer(nn.Module):
    def __init__(self, folder: Path, dropout: float) -> None:
        super().__init__()
        config = json.loads((folder / "config.json").read_text())
        weights = load_file(folder / "model.safetensors")
        self.head_width = config["width"] // config["heads"]
        self.subsampling = Subsampling(config["subsampling_channels"], config["width"])
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.ModuleList(Block(config, dropout) for _ in range(config["blocks"]))
        self.output = nn.Linear(config["width"], len(weights["output.bias"]))
        self.load_state_dict({k: v for k, v in weights.items() if not k.startswith("features.")})

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        x = self.subsampling(features)
        x = self.dropout(x * math.sqrt(x.size(2)))
        positions = torch.arange(x.size(1))
        real = positions < subsampled(frames)[:, None]
        exponents = torch.arange(0, self.head_width, 2, dtype=torch.float64) / self.head_width
        angles = torch.outer(positions, 10000.0**-exponents)[:, None]
        rotation = torch.complex(angles.cos().float(), angles.sin().float())
        for block in self.blocks:
            x = block(x, real, rotation)
        return self.output(x)
