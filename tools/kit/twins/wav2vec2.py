"""wav2vec2-base with a frozen feature encoder, which takes a padded batch as transformers does."""

import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tools.binaries import Records
from tools.kit.twins import speech
from tools.kit.twins.twin import Batch, Twin, group

UNITS = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]
CONVOLUTIONS = [(10, 5), (3, 2), (3, 2), (3, 2), (3, 2), (2, 2), (2, 2)]  # Taps and stride.
POSITION_TAPS = 128
POSITION_GROUPS = 16


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = nn.Dropout(dropout)
        names = ["q_proj", "k_proj", "v_proj", "out_proj"]
        self.attention = group(**{name: nn.Linear(width, width) for name in names})
        self.layer_norm = nn.LayerNorm(width)
        self.feed_forward = group(
            intermediate_dense=nn.Linear(width, 4 * width), output_dense=nn.Linear(4 * width, width)
        )
        self.final_layer_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        *inputs, project = self.attention.values()
        parts = [layer(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for layer in inputs]
        attended = functional.scaled_dot_product_attention(*parts, real[:, None, None])
        x = self.layer_norm(x + self.dropout(project(attended.transpose(1, 2).flatten(2))))
        hidden = self.dropout(functional.gelu(self.feed_forward.intermediate_dense(x)))
        return self.final_layer_norm(x + self.dropout(self.feed_forward.output_dense(hidden)))


class Wav2Vec2Twin(Twin):
    def __init__(self, tiny: bool, dropout: float) -> None:
        super().__init__(tiny, dropout)
        self.tiny = tiny
        channels, width, layers, heads = (16, 32, 1, 2) if tiny else (512, 768, 12, 12)
        self.config = {
            "conv_dim": [channels] * len(CONVOLUTIONS),
            "hidden_size": width,
            "intermediate_size": 4 * width,
            "num_hidden_layers": layers,
            "num_attention_heads": heads,
        }
        convolutions = nn.ModuleList(
            group(conv=nn.Conv1d(channels if i else 1, channels, taps, stride, bias=False))
            for i, (taps, stride) in enumerate(CONVOLUTIONS)
        )
        for layer in convolutions:
            nn.init.kaiming_normal_(layer.conv.weight)
        convolutions[0]["layer_norm"] = nn.GroupNorm(channels, channels)
        positions = nn.Conv1d(
            width, width, POSITION_TAPS, 1, POSITION_TAPS // 2, 1, POSITION_GROUPS
        )
        self.wav2vec2 = group(
            feature_extractor=group(conv_layers=convolutions.requires_grad_(False)),
            feature_projection=group(
                layer_norm=nn.LayerNorm(channels), projection=nn.Linear(channels, width)
            ),
            encoder=group(
                pos_conv_embed=group(conv=nn.utils.parametrizations.weight_norm(positions, dim=2)),
                layer_norm=nn.LayerNorm(width),
                layers=nn.ModuleList(Layer(width, heads, dropout) for _ in range(layers)),
            ),
        )
        self.dropout = nn.Dropout(dropout)
        self.lm_head = nn.Linear(width, len(UNITS))

    def folder_files(self) -> dict[str, Any]:
        return {
            "config.json": {"model_type": "wav2vec2", "mask_time_prob": 0, **self.config},
            "vocab.json": {unit: index for index, unit in enumerate(UNITS)},
        }

    def weights(self) -> Mapping[str, Tensor]:
        return dict(self.state_dict())

    def make_examples(self, folder: Path) -> Records:
        return speech.make_clips(folder, self.tiny, UNITS, units_a_second=14)

    @staticmethod
    def load(examples: Records) -> Batch:
        clips = [speech.read_samples(example["audio_filepath"]) for example in examples]
        return speech.speech_batch([(x - x.mean()) / x.std(correction=0) for x in clips], examples)

    def forward(self, batch: Batch) -> Tensor:
        x, frames = batch["inputs"][:, None], batch["input_lengths"]
        for layer in self.wav2vec2.feature_extractor.conv_layers:
            x = functional.gelu(nn.Sequential(*layer.values())(x))
            frames = (frames - layer.conv.kernel_size[0]) // layer.conv.stride[0] + 1
        real = (torch.arange(x.size(2)) < frames[:, None]).to(x.device, non_blocking=True)
        projection, encoder = self.wav2vec2.feature_projection, self.wav2vec2.encoder
        x = self.dropout(projection.projection(projection.layer_norm(x.mT))) * real[..., None]
        x = x + functional.gelu(encoder.pos_conv_embed.conv(x.mT)[..., :-1]).mT
        x = self.dropout(encoder.layer_norm(x))
        for layer in encoder.layers:
            x = layer(x, real)
        return speech.ctc_loss(self.lm_head(self.dropout(x)), frames, batch)

    def blocks_to_compile(self) -> list[nn.Module]:
        return list(self.wav2vec2.encoder.layers)
