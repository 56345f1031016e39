"""Trains the twin of the Conformer in SpeechBrain's `Brain` loop, on an exported run's batches."""

import argparse
import os
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from tools.twin import ddp, speech_train
from tools.twin.workload import CLIP_NORM, MICRO_BATCHES, RANKS


class MicroBatches(IterableDataset):
    """Brain counts micro-batches to find a step's end, so each step must have them all."""

    def __init__(self, rank: int, options: argparse.Namespace) -> None:
        self.steps = speech_train.load_steps(rank, options)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for step in self.steps:
            if len(step) < MICRO_BATCHES // RANKS:
                sys.exit("a step is short of micro-batches")
            yield from step


def train(rank: int, options: argparse.Namespace) -> None:
    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank)}
    sys.path.append(options.packages)
    from speechbrain import Brain

    class Recognizer(Brain):
        def on_stage_start(self, stage: object, epoch: int) -> None:
            self.warmup = ddp.make_warmup(self.optimizer)
            self.step_loss = torch.zeros(())

        def compute_forward(self, batch: tuple[Any, ...], stage: object) -> Tensor:
            return self.modules.loss(*batch)

        def compute_objectives(self, loss: Tensor, batch: object, stage: object) -> Tensor:
            self.step_loss += loss.detach()
            return loss * MICRO_BATCHES  # Brain and DDP divide by them.

        def on_fit_batch_end(
            self, batch: object, outputs: object, loss: object, ends_step: bool
        ) -> None:
            if ends_step:
                self.warmup.step()
                ddp.record_step(self.step_loss, options.out)
                self.step_loss.zero_()

    settings = {"device": "cpu", "distributed_backend": "gloo", "max_grad_norm": CLIP_NORM}
    settings |= {"grad_accumulation_factor": MICRO_BATCHES // RANKS, "noprogressbar": True}
    brain = Recognizer(
        {"loss": speech_train.make_loss(options)}, ddp.make_optimizer, run_opts=settings
    )
    brain.fit([1], DataLoader(MicroBatches(rank, options), batch_size=None))


if __name__ == "__main__":
    parser = speech_train.make_parser()
    parser.add_argument("--packages", required=True, help="a folder that holds speechbrain")
    ddp.launch(train, parser)
