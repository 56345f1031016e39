"""Writes trainer/testdata/updates.json: PyTorch's weights after ten steps of each optimizer."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, Adafactor, AdamW, Optimizer, lr_scheduler
from transformers.optimization import get_inverse_sqrt_schedule

STEPS = 10
WARMUP_STEPS = 3
RATE = 0.05
CLIP_NORM = 3.0
SHAPES = [(3, 4), (2, 3, 2), (5,)]
DEV_LOSSES = [5, 4, 4.5, 4.2, 4.1, 4.3, 3, 3.5, 3.5, 2]

OPTIMIZERS: dict[str, Callable[[list[dict[str, Any]]], Optimizer]] = {
    "adamw": lambda groups: AdamW(groups, RATE, betas=(0.9, 0.98)),
    "adafactor": lambda groups: Adafactor(groups, RATE),
    "sgd": lambda groups: SGD(groups, RATE, momentum=0.9, nesterov=True),
}


def schedulers(name: str, optimizer: Optimizer) -> list[Any]:
    """Each multiplies the rate that the one before it leaves."""
    if name == "inverse_sqrt":
        schedule = get_inverse_sqrt_schedule(optimizer, WARMUP_STEPS)
        # It gives its first update a rate of 0. Without gradients, this one changes nothing.
        optimizer.step()
        schedule.step()
        return [schedule]
    chain = [lr_scheduler.LinearLR(optimizer, 1 / WARMUP_STEPS, total_iters=WARMUP_STEPS - 1)]
    if name == "linear":
        chain.append(lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=STEPS))
    if name == "cosine":
        chain.append(lr_scheduler.CosineAnnealingLR(optimizer, STEPS))
    return chain


def flat(tensors: list[Tensor]) -> list[float]:
    return [round(value, 7) for tensor in tensors for value in tensor.flatten().tolist()]


def train(optimizer_name: str, schedule: str) -> list[float]:
    weights = [
        torch.arange(torch.Size(shape).numel()).sin().view(shape).requires_grad_()
        for shape in SHAPES
    ]
    optimizer = OPTIMIZERS[optimizer_name](
        [{"params": weights[:2], "weight_decay": 0.1}, {"params": weights[2:], "weight_decay": 0}]
    )
    chain = schedulers(schedule, optimizer)
    plateau = lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1, threshold=0)
    for step in range(1, STEPS + 1):
        optimizer.zero_grad()
        torch.stack([(3 * w + step).sin().sum() * step / 20 for w in weights]).sum().backward()
        torch.nn.utils.clip_grad_norm_(weights, CLIP_NORM)
        optimizer.step()
        for scheduler in chain:
            scheduler.step()
        if schedule == "plateau":
            plateau.step(DEV_LOSSES[step - 1])
    return flat(weights)


def main() -> None:
    lines = [
        f'"{optimizer} {schedule}": {json.dumps(train(optimizer, schedule))}'
        for optimizer in OPTIMIZERS
        for schedule in ["constant", "inverse_sqrt", "linear", "cosine", "plateau"]
    ]
    Path("trainer/testdata/updates.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
