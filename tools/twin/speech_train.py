"""Trains the twin under DistributedDataParallel, on the batches of an exported run."""

import argparse
import contextlib
import json
import os
import time
from pathlib import Path

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from tools.twin.conformer import Conformer, subsampled
from tools.twin.speech_data import Batch, Clip, Loader
from tools.twin.workload import CLIP_NORM, LEARNING_RATE, WARMUP_STEPS, WEIGHT_DECAY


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


def share(step: list[list[Clip]], rank: int, ranks: int) -> list[list[Clip]]:
    """Deals by cost, back and forth, so that all ranks have about as much work."""
    by_cost = sorted(step, key=lambda clips: len(clips) * max(c["seconds"] for c in clips))
    return [
        clips for i, clips in enumerate(by_cost) if i % (2 * ranks) in (rank, 2 * ranks - 1 - rank)
    ]


def train(rank: int, options: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    store = distributed.FileStore(str(options.out / "store"), options.ranks)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=options.ranks)
    folder = options.export / "initial"
    plan = json.loads((options.export / "plan.json").read_text())
    network = Conformer(folder, dropout=0.0 if options.plain else 0.1)
    model = DistributedDataParallel(network, gradient_as_bucket_view=True)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [p for p in model.parameters() if p.dim() <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, LEARNING_RATE, betas=(0.9, 0.98), fused=True)
    warmup = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda i: min(1, (i + 1) / WARMUP_STEPS))
    loader = DataLoader(
        [share(step, rank, options.ranks) for step in plan],
        batch_size=None,
        collate_fn=Loader(folder, augment=not options.plain).batches,
        num_workers=options.workers,
    )

    records = []
    for step, batches in zip(plan, loader, strict=True):
        clips = sum(map(len, step))
        total = torch.zeros(())
        for batch in batches:
            with contextlib.nullcontext() if batch is batches[-1] else model.no_sync():
                loss = ctc_sum(model(batch.features, batch.frames), batch) / clips
                (loss * options.ranks).backward()  # DDP divides by the ranks.
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        warmup.step()
        distributed.all_reduce(total)
        records.append({"loss": total.item(), "seconds": time.perf_counter()})
    if rank == 0:
        (options.out / "metrics.jsonl").write_text(
            "".join(json.dumps(record) + "\n" for record in records)
        )
    distributed.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="an empty folder")
    parser.add_argument("--ranks", type=int, required=True)
    parser.add_argument("--workers", type=int, default=0, help="loader processes of each rank")
    parser.add_argument("--plain", action="store_true", help="no dropout and no augmentation")
    arguments = parser.parse_args()
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.multiprocessing.start_processes(train, (arguments,), arguments.ranks, start_method="fork")
