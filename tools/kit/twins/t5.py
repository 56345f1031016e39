"""t5-small with fused attention. Each word of its corpus is one token."""

import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tools.binaries import Records
from tools.kit.twins.twin import Batch, Twin, group, padded

SPECIAL_PIECES = ["<pad>", "</s>", "<unk>"]
PAD, END = 0, 1
BUCKETS = 32
MAX_DISTANCE = 128


def position_buckets(places: int, decodes: bool, device: torch.device) -> Tensor:
    positions = torch.arange(places, device=device)
    ahead = positions - positions[:, None]
    side = BUCKETS if decodes else BUCKETS // 2
    exact, distance = side // 2, ahead.abs()
    share = (distance.clamp_min(1) / exact).log() / math.log(MAX_DISTANCE / exact)
    far = (exact + (share * (side - exact)).long()).clamp_max(side - 1)
    return distance.where(distance < exact, far) + (0 if decodes else side * (ahead > 0))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, decodes: bool, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = nn.Dropout(dropout)

        def attention() -> nn.Module:
            return group(**{name: nn.Linear(width, width, bias=False) for name in "qkvo"})

        parts = {"SelfAttention": attention()}
        if decodes:
            parts["EncDecAttention"] = attention()
        parts["DenseReluDense"] = group(
            wi=nn.Linear(width, 4 * width, bias=False), wo=nn.Linear(4 * width, width, bias=False)
        )
        self.layer = nn.ModuleList(
            group(**{name: part}, layer_norm=nn.RMSNorm(width, 1e-6))
            for name, part in parts.items()
        )

    def attend(self, layers: nn.Module, x: Tensor, memory: Tensor, bias: Tensor) -> Tensor:
        inputs = [layers.q(x), layers.k(memory), layers.v(memory)]
        parts = [part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in inputs]
        attended = functional.scaled_dot_product_attention(*parts, bias, self.dropout.p, scale=1.0)
        return self.dropout(layers.o(attended.transpose(1, 2).flatten(2)))

    def forward(self, x: Tensor, bias: Tensor, *sources: Tensor) -> Tensor:
        """A decoder's block also gets the encoder's states and their mask."""
        normed = self.layer[0].layer_norm(x)
        x = x + self.attend(self.layer[0].SelfAttention, normed, normed, bias)
        if sources:
            x = x + self.attend(
                self.layer[1].EncDecAttention, self.layer[1].layer_norm(x), *sources
            )
        dense = self.layer[-1].DenseReluDense
        return x + self.dropout(
            dense.wo(self.dropout(dense.wi(self.layer[-1].layer_norm(x)).relu()))
        )


class Stack(nn.Module):
    def __init__(self, width: int, heads: int, blocks: int, decodes: bool, dropout: float) -> None:
        super().__init__()
        self.decodes = decodes
        self.dropout = nn.Dropout(dropout)
        self.block = nn.ModuleList(Block(width, heads, decodes, dropout) for _ in range(blocks))
        self.distances = nn.Embedding(BUCKETS, heads)
        self.final_layer_norm = nn.RMSNorm(width, 1e-6)

    def forward(self, x: Tensor, visible: Tensor, *sources: Tensor) -> Tensor:
        bias = self.distances(position_buckets(x.size(1), self.decodes, x.device)).permute(2, 0, 1)
        if torch.is_autocast_enabled(x.device.type):
            bias = bias.bfloat16()  # Or each block would cast it.
        bias = torch.where(visible, bias.contiguous(), -math.inf)
        x = self.dropout(x)
        for block in self.block:
            x = block(x, bias, *sources)
        return self.dropout(self.final_layer_norm(x))


class T5Twin(Twin):
    def __init__(self, tiny: bool, dropout: float) -> None:
        super().__init__(tiny, dropout)
        self.tiny = tiny
        self.pieces, width, heads, blocks = (100, 32, 2, 1) if tiny else (32128, 512, 8, 6)
        self.config = {
            "vocab_size": self.pieces,
            "d_model": width,
            "d_kv": width // heads,
            "d_ff": 4 * width,
            "num_heads": heads,
            "num_layers": blocks,
        }
        self.shared = nn.Embedding(self.pieces, width)
        self.encoder = Stack(width, heads, blocks, False, dropout)
        self.decoder = Stack(width, heads, blocks, True, dropout)

    def folder_files(self) -> dict[str, Any]:
        words = [f"\u2581w{token}" for token in range(len(SPECIAL_PIECES), self.pieces)]
        return {
            "config.json": {"model_type": "t5", **self.config},
            "tokenizer.json": {"model": {"vocab": [[p, -1] for p in SPECIAL_PIECES + words]}},
        }

    def weights(self) -> Mapping[str, Tensor]:
        table = "block.0.layer.0.SelfAttention.relative_attention_bias"
        return {name.replace("distances", table): x for name, x in self.state_dict().items()}

    def make_examples(self, folder: Path) -> Records:
        """Documents of 256 to 512 tokens, with summaries an eighth as long."""

        def text(words: int) -> str:
            tokens = random.choices(range(len(SPECIAL_PIECES), self.pieces), k=words)
            return " ".join(f"w{token}" for token in tokens)

        sizes = [random.randrange(256, 512) // (8 if self.tiny else 1) for _ in range(256)]
        return [
            {"document": text(n), "summary": text(n // 8), "length": n + n // 8 + 2} for n in sizes
        ]

    @staticmethod
    def load(examples: Records) -> Batch:
        def tokens(field: str) -> Tensor:
            return padded([[*map(int, e[field][1:].split(" w")), END] for e in examples], PAD)

        return {"sources": tokens("document"), "targets": tokens("summary")}

    def forward(self, batch: Batch) -> Tensor:
        sources, targets = batch["sources"], batch["targets"]
        real = (sources != PAD)[:, None, None]
        states = self.encoder(self.shared(sources), real)
        earlier = real.new_ones(1, 1, targets.size(1), targets.size(1)).tril()
        x = self.decoder(
            self.shared(functional.pad(targets[:, :-1], (1, 0))), earlier, states, real
        )
        logits = functional.linear(x * x.size(2) ** -0.5, self.shared.weight)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=PAD)

    def blocks_to_compile(self) -> list[nn.Module]:
        return [*self.encoder.block, *self.decoder.block]
