"""The arithmetic that a step cannot do without, and how fast this machine multiplies matrices.

Only matrix products count, on real frames and tokens. A weight costs 2 operations for each row in
the forward pass and 4 in the backward pass.
"""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from huggingface_hub import hf_hub_download
from safetensors import safe_open

from tools.binaries import Flags, run
from tools.lockstep_conformer import subsampled
from tools.twin.workload import RANKS

SQUARE_SIZE = 2048  # As in kernels/benchmark.cc.
PRODUCTS = {"fp32": "square_product", "bf16": "bf16_product", "int8": "int8_product"}


class Model:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        with safe_open(folder / "model.safetensors", "pt") as file:
            self.shapes = {name: file.get_slice(name).get_shape() for name in file.offset_keys()}
        self.parameters = sum(map(math.prod, self.shapes.values()))

    @classmethod
    def of_the_hub(cls, name: str) -> Self:
        hf_hub_download(name, "config.json")
        return cls(Path(hf_hub_download(name, "model.safetensors")).parent)

    def weights(self, *parts: str) -> int:
        """Of the matrices with one of the parts in their names."""
        return sum(
            math.prod(shape)
            for name, shape in self.shapes.items()
            if len(shape) > 1 and any(part in name for part in parts)
        )

    def conformer_flops(self, seconds: float) -> float:
        frames = subsampled(int(seconds * 100) - 2)
        rows = self.weights("blocks.", "subsampling.project", "output.")
        rows += subsampled(80) * self.weights("subsampling.second")
        attention = 2 * frames * self.config["width"] * self.config["blocks"]
        first = 4 * (2 * frames + 1) * 39 * self.weights("subsampling.first")
        return float(6 * frames * (rows + attention) + first)

    def t5_forward_flops(self, source: float, target: float) -> float:
        memory = self.weights("EncDecAttention.k", "EncDecAttention.v")
        rows = source * (self.weights("encoder.") + memory)
        rows += target * (self.weights("decoder.", "shared.") - memory)
        scores = source**2 * self.config["num_layers"]
        decoder_layers = self.config.get("num_decoder_layers") or self.config["num_layers"]
        scores += target * (target / 2 + source) * decoder_layers
        return float(2 * rows + 4 * scores * self.config["num_heads"] * self.config["d_kv"])

    def whisper_flops(self) -> float:
        """A clip's few tokens are left out."""
        frames = self.config["max_source_positions"]
        rows = self.weights("encoder.layers", "conv2", "encoder_attn.k", "encoder_attn.v")
        attention = 2 * frames * self.config["d_model"] * self.config["encoder_layers"]
        return float(6 * frames * (rows + attention) + 8 * frames * self.weights("conv1"))

    def wav2vec2_forward_flops(self, seconds: float) -> tuple[float, float]:
        """Returns those of the feature encoder, and those of the rest."""
        frames, features = seconds * 16000, 0.0
        for layer, stride in enumerate(self.config["conv_stride"]):
            frames /= stride
            features += 2 * frames * self.weights(f"conv_layers.{layer}.")
        rows = self.weights("encoder.", "projection", "lm_head")
        attention = 2 * frames * self.config["hidden_size"] * self.config["num_hidden_layers"]
        return features, 2 * frames * (rows + attention)

    def search_flops(self, source: float, written: float) -> float:
        """Of T5, BART or Whisper. `written` counts the tokens of all beams."""
        memory = self.weights("EncDecAttention.k", "EncDecAttention.v")
        memory += self.weights("encoder_attn.k", "encoder_attn.v")
        encoder = self.weights("encoder.block", "encoder.layers", "encoder.conv")
        decoder = self.weights("decoder.block", "decoder.layers") - memory
        decoder += self.config["vocab_size"] * self.config["d_model"]
        layers = self.config.get("num_layers") or self.config["encoder_layers"]
        attention = 2 * source * self.config["d_model"] * layers
        return float(
            2 * source * (encoder + memory + attention) + 2 * written * (decoder + attention)
        )

    def lora_flops(self, prompt: int, target: int) -> float:
        """A frozen weight needs no gradient, and the adapters' few weights are left out."""
        tokens = prompt + target - 1
        rows = tokens * self.weights("layers.") + target * self.weights("embed_tokens")
        scores = tokens**2 * self.config["hidden_size"] * self.config["num_hidden_layers"]
        return float(4 * rows + 6 * scores)

    def flops(self, example: dict[str, Any], sample_length: float | None) -> float:
        """Greedy summaries are taken to be as long as sampled ones."""
        if self.config["model_type"] == "whisper":
            return self.whisper_flops()
        if self.config["model_type"] == "wav2vec2":
            frozen, trained = self.wav2vec2_forward_flops(example["seconds"])
            return frozen + 3 * trained
        if "seconds" in example:
            return self.conformer_flops(example["seconds"])
        source = len(example["source"])
        if self.config["model_type"] == "llama":
            return self.lora_flops(source, len(example["target"]))
        total = 3 * self.t5_forward_flops(source, len(example["target"]))
        if sample_length is None:
            return total
        sampled = self.t5_forward_flops(source, sample_length)
        return total + 3 * sampled + 2 * (sampled - self.t5_forward_flops(source, 0))


def best_product_rate(precision: str) -> float:
    """Of large square matrices on one core: Lockstep's or ATen's, whichever is faster."""
    settings = {"filter": f"^{PRODUCTS[precision]}", "repetitions": 3, "format": "json"}
    report = run("kernels/benchmark", {f"benchmark_{k}": v for k, v in settings.items()})
    runs = [each for each in json.loads(report)["benchmarks"] if each["run_type"] == "iteration"]
    return float(2 * SQUARE_SIZE**3 / min(each["real_time"] / 1e3 for each in runs))


def machine_flops(precision: str) -> float:
    """On as many cores at once as there are ranks."""
    with ThreadPoolExecutor(RANKS) as pool:
        return sum(pool.map(best_product_rate, [precision] * RANKS))


def fast_precisions() -> list[str]:
    """bf16 is the slower for every side, unless the processor has instructions for it."""
    return ["fp32", "bf16"] if "_bf16" in Path("/proc/cpuinfo").read_text() else ["fp32"]


def settings_and_rates(ours: Flags, peer: Flags) -> dict[str, object]:
    """Describes each side's options, and the machine's rate in their precisions."""
    precisions = {str(options.get("precision", "fp32")) for options in [ours, peer]}
    rates = {precision: round(machine_flops(precision) / 1e9) for precision in sorted(precisions)}
    return {"lockstep_options": ours, "peer_options": peer, "machine_gflops": rates}
