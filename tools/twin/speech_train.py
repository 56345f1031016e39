"""Trains the twin of the Conformer, on the batches of an exported run."""

import argparse
import json
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from tools.lockstep_conformer import Conformer, subsampled
from tools.twin import ddp
from tools.twin.speech_data import Batch, Loader


def ctc_sum(logits: Tensor, batch: Batch) -> Tensor:
    log_probabilities = logits.log_softmax(-1).transpose(0, 1)
    frames = subsampled(batch.frames)
    return functional.ctc_loss(
        log_probabilities,
        batch.tokens,
        frames,
        batch.token_counts,
        reduction="sum",
        zero_infinity=True,
    )


class Loss(torch.nn.Module):
    def __init__(self, network: Conformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch, step_clips: int) -> Tensor:
        return ctc_sum(self.network(batch.features, batch.frames), batch) / step_clips


def make_loss(options: argparse.Namespace) -> Loss:
    network = Conformer(options.export / "initial", dropout=0.0 if options.plain else 0.1)
    if options.compile == "blocks":
        ddp.compile_each(network.blocks_to_compile())
    return Loss(network)


def load_steps(rank: int, options: argparse.Namespace) -> Iterator[ddp.Step]:
    plan = json.loads((options.export / "plan.json").read_text())
    loader = DataLoader(
        [ddp.share(step, rank) for step in plan],
        batch_size=None,
        collate_fn=Loader(options.export / "initial", augment=not options.plain).batches,
        num_workers=options.workers,
    )
    for step, batches in zip(plan, loader, strict=True):
        yield [(batch, sum(map(len, step))) for batch in batches]


def train(rank: int, options: argparse.Namespace) -> None:
    ddp.train(make_loss(options), load_steps(rank, options), options)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=0, help="loader processes of each rank")
    return parser


if __name__ == "__main__":
    ddp.launch(train, make_parser())
