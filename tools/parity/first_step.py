"""Compares a model in transformers or PEFT with the values that export_run wrote for step 1."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    WhisperForConditionalGeneration,
)

from tools.twin.lm_train import prompted_inputs
from tools.twin.t5_train import IGNORED, Examples, model_inputs
from tools.twin.whisper_train import Loader

PEFT_PARTS = re.compile(r"^base_model\.model\.|\.(modules_to_save|default|base_layer)")


def load_model(name: str | Path, **options: Any) -> Any:
    """It has the head that writes text, and computes in fp32."""
    config = AutoConfig.from_pretrained(name)
    kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    if config.model_type == "whisper":
        kind = WhisperForConditionalGeneration
    return kind.from_pretrained(name, dtype=torch.float32, **options)


def logits_and_targets(model: Any, examples: Examples, export: Path) -> tuple[Tensor, Tensor]:
    if model.config.model_type == "whisper":
        inputs = Loader(export / "initial").batch(examples)
    else:
        inputs = (model_inputs if model.config.is_encoder_decoder else prompted_inputs)(examples)
    labels = inputs["labels"] if model.config.is_encoder_decoder else inputs["labels"].roll(-1, 1)
    return model(**inputs).logits[labels != IGNORED], labels[labels != IGNORED]


def first_step_errors(model: Any, export: Path, gradients: bool = True) -> dict[str, float]:
    """Gives the logits' largest difference, and the worst gradient's relative error."""
    ours = load_file(export / "step1.safetensors")
    errors = {"logits": 0.0}
    tokens = 0
    model.zero_grad()
    for index, examples in enumerate(json.loads((export / "plan.json").read_text())[0]):
        with torch.set_grad_enabled(gradients):
            logits, targets = logits_and_targets(model, examples, export)
        if gradients:
            torch.nn.functional.cross_entropy(logits, targets, reduction="sum").backward()
        tokens += len(targets)
        difference = (ours[f"logits.{index}"] - logits).abs().max().item()
        errors["logits"] = max(errors["logits"], difference)
    if not gradients:
        return errors
    theirs = {
        PEFT_PARTS.sub("", name): p.grad / tokens
        for name, p in model.named_parameters()
        # Whisper's encoder has fixed positions. Without a rotation, the keys' bias cancels in the
        # softmax, and so has no gradient but rounding.
        if p.requires_grad
        and not (model.config.model_type == "whisper" and "encoder.embed_positions" in name)
        and not (model.config.is_encoder_decoder and name.endswith("k_proj.bias"))
    }
    errors["gradients"] = max(
        ((ours[f"gradient.{name}"] - gradient).norm() / gradient.norm()).item()
        for name, gradient in theirs.items()
    )
    return errors
