"""whisper-small on whole windows. Its tokenizer has a token for each letter, and no merges."""

import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tools.binaries import Records
from tools.kit.twins import speech
from tools.kit.twins.twin import Batch, Twin, group, padded

UNITS = [*"01234", *string.ascii_lowercase]
CONTROLS = "endoftext startoftranscript en translate transcribe startofprev nospeech notimestamps"
IDS = {"Ġ": len(UNITS)} | {name: 100 + index for index, name in enumerate(CONTROLS.split())}
PREFIX = [IDS[name] for name in ["startoftranscript", "en", "transcribe", "notimestamps", "Ġ"]]
BINS = 80


def mel_filters() -> Tensor:
    """Triangles of equal area on Slaney's scale, as [bin, frequency]."""
    step = torch.tensor(6.4).double().log() / 27
    mels = torch.linspace(0, 15 + torch.tensor(8.0).log() / step, BINS + 2, dtype=torch.float64)
    corners = 1000 * torch.where(mels < 15, mels / 15, ((mels - 15) * step).exp())[:, None]
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    hertz = torch.linspace(0, 8000, 201)
    triangles = torch.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).relu()
    return (triangles * 2 / (high - low)).float()


def log_mel(samples: Tensor) -> Tensor:
    spectra = torch.stft(samples, 400, 160, window=torch.hann_window(400), return_complex=True)
    levels = (mel_filters() @ spectra[..., :-1].abs().square()).clamp(min=1e-10).log10()
    return (levels.maximum(levels.amax((1, 2), keepdim=True) - 8) + 4) / 4


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor, memory: Tensor, is_causal: bool) -> Tensor:
        parts = [self.q_proj(x), self.k_proj(memory), self.v_proj(memory)]
        by_head = [part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts]
        attended = functional.scaled_dot_product_attention(*by_head, is_causal=is_causal)
        return self.out_proj(attended.transpose(1, 2).flatten(2))


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, decodes: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = Attention(width, heads), nn.LayerNorm(width)
        if decodes:
            self.encoder_attn = Attention(width, heads)
            self.encoder_attn_layer_norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.final_layer_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, states: Tensor | None = None) -> Tensor:
        normed = self.self_attn_layer_norm(x)
        x = x + self.self_attn(normed, normed, states is not None)
        if states is not None:
            x = x + self.encoder_attn(self.encoder_attn_layer_norm(x), states, False)
        return x + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(x))))


class WhisperTwin(Twin):
    """Whisper is tuned without dropout."""

    def __init__(self, tiny: bool, dropout: float) -> None:
        super().__init__(tiny, dropout)
        self.seconds = 2 if tiny else 30
        width, layers, heads, tokens = (32, 1, 2, 256) if tiny else (768, 12, 12, 51865)
        self.config = {"d_model": width, "vocab_size": tokens}
        self.config["max_source_positions"] = 50 * self.seconds

        def stack(side: str, positions: int, **more: nn.Module) -> nn.Module:
            sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
            self.config.update({f"{side}_{name}": size for name, size in sizes.items()})
            return group(
                embed_positions=nn.Embedding(positions, width).requires_grad_(side == "decoder"),
                layers=nn.ModuleList(Layer(width, heads, side == "decoder") for _ in range(layers)),
                layer_norm=nn.LayerNorm(width),
                **more,
            )

        convolutions = {
            "conv1": nn.Conv1d(BINS, width, 3, padding=1),
            "conv2": nn.Conv1d(width, width, 3, stride=2, padding=1),
        }
        self.model = group(
            encoder=stack("encoder", 50 * self.seconds, **convolutions),
            decoder=stack("decoder", 448, embed_tokens=nn.Embedding(tokens, width)),
        )
        nn.init.normal_(self.model.decoder.embed_tokens.weight, std=0.02)

    def folder_files(self) -> dict[str, Any]:
        pieces = {unit: index for index, unit in enumerate([*UNITS, "Ġ"])}
        tokenizer = {
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
            "model": {"vocab": pieces, "merges": []},
            "added_tokens": [{"id": IDS[n], "content": f"<|{n}|>"} for n in CONTROLS.split()],
        }
        return {
            "config.json": {"model_type": "whisper", **self.config},
            "generation_config.json": {"language": "en"},
            "tokenizer.json": tokenizer,
        }

    def weights(self) -> Mapping[str, Tensor]:
        return dict(self.state_dict())

    def make_examples(self, folder: Path) -> Records:
        return speech.make_clips(folder, False, UNITS, units_a_second=4, length=self.seconds)

    @staticmethod
    def load(examples: Records) -> Batch:
        clips = [speech.read_samples(example["audio_filepath"]) / 32768 for example in examples]
        tokens = [[*PREFIX, *example["ids"], IDS["endoftext"]] for example in examples]
        return {"features": log_mel(torch.stack(clips)), "tokens": padded(tokens, 0)}

    def forward(self, batch: Batch) -> Tensor:
        """All texts have one length, so there is no padding."""
        encoder, decoder, tokens = self.model.encoder, self.model.decoder, batch["tokens"]
        states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(batch["features"]))))
        states = states.mT + encoder.embed_positions.weight
        for layer in encoder.layers:
            states = layer(states)
        states = encoder.layer_norm(states)
        x = decoder.embed_tokens(tokens[:, :-1])
        x = x + decoder.embed_positions.weight[: x.size(1)]
        for layer in decoder.layers:
            x = layer(x, states)
        logits = functional.linear(decoder.layer_norm(x), decoder.embed_tokens.weight)
        return functional.cross_entropy(logits.flatten(0, 1).float(), tokens[:, 1:].flatten())

    def blocks_to_compile(self) -> list[nn.Module]:
        return [*self.model.encoder.layers, *self.model.decoder.layers]
