"""The training loop of the PyTorch twins: DDP or FSDP, as a skilled user writes it."""

import argparse
import contextlib
import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import distributed
from torch._dynamo.utils import counters
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.fx.experimental import _config as shape_config
from torch.nn.parallel import DistributedDataParallel

from tools.twin.workload import CLIP_NORM, LEARNING_RATE, RANKS, WARMUP_STEPS, WEIGHT_DECAY

# The arguments of the loss module for each of a rank's micro-batches.
Step = Sequence[tuple[Any, ...]]


def share(step: list[list[Any]], rank: int) -> list[list[Any]]:
    """Deals by cost, back and forth, so that all ranks have about as much work."""
    by_cost = sorted(step, key=lambda examples: len(examples) * max(e["length"] for e in examples))
    return [
        examples
        for i, examples in enumerate(by_cost)
        if i % (2 * RANKS) in (rank, 2 * RANKS - 1 - rank)
    ]


def make_optimizer(parameters: Iterable[torch.Tensor]) -> torch.optim.Optimizer:
    every = [p for p in parameters if p.requires_grad]
    groups = [
        {"params": [p for p in every if p.dim() > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [p for p in every if p.dim() <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, LEARNING_RATE, betas=(0.9, 0.98), fused=True)


def make_warmup(optimizer: torch.optim.Optimizer) -> torch.optim.lr_scheduler.LRScheduler:
    return torch.optim.lr_scheduler.LambdaLR(optimizer, lambda i: min(1, (i + 1) / WARMUP_STEPS))


def compile_each(modules: Iterable[torch.nn.Module], backend: str = "inductor") -> None:
    """Equal blocks share their compiled code, and it takes any lengths."""
    torch._dynamo.config.recompile_limit = 64
    torch._dynamo.config.optimize_ddp = False  # A block is smaller than a bucket.
    shape_config.use_duck_shape = False  # Sizes that are equal at first may differ later.
    for module in modules:
        module.compile(dynamic=True, backend=backend)


def record_step(loss: torch.Tensor, out: Path) -> None:
    """`loss` is this rank's part. `graphs` counts what all ranks have compiled so far."""
    sums = torch.tensor([loss.item(), counters["stats"]["unique_graphs"]], dtype=torch.float64)
    distributed.all_reduce(sums)
    record = {"loss": sums[0].item(), "graphs": sums[1].item()}
    if distributed.get_rank() == 0:
        with (out / "metrics.jsonl").open("a") as file:
            print(json.dumps(record | {"timings": {"seconds": time.perf_counter()}}), file=file)


def train(
    loss_module: torch.nn.Module,
    steps: Iterable[Step],
    options: argparse.Namespace,
    sharded_blocks: Sequence[torch.nn.Module] = (),
) -> None:
    """`loss_module` returns a micro-batch's part of the whole step's loss.

    With `sharded_blocks` it trains under FSDP2, which accumulates the gradients in shards.
    """
    for module in [*sharded_blocks, loss_module] if sharded_blocks else []:
        fully_shard(module, mesh=init_device_mesh("cpu", (RANKS,)))
    model = (
        loss_module
        if sharded_blocks
        else DistributedDataParallel(loss_module, gradient_as_bucket_view=True)
    )
    optimizer = make_optimizer(model.parameters())
    warmup = make_warmup(optimizer)
    for step in steps:
        total = torch.zeros(())
        for arguments in step:
            syncs = sharded_blocks or arguments is step[-1]
            with contextlib.nullcontext() if syncs else model.no_sync():
                with torch.autocast("cpu", torch.bfloat16, enabled=options.precision == "bf16"):
                    loss = model(*arguments)
                (loss * RANKS).backward()  # Both kinds divide by the ranks.
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        warmup.step()
        record_step(total, options.out)


def run_rank(
    rank: int, body: Callable[[int, argparse.Namespace], None], options: argparse.Namespace
) -> None:
    torch.set_num_threads(1)
    store = distributed.FileStore(str(options.out / "store"), RANKS)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=RANKS)
    body(rank, options)
    distributed.destroy_process_group()


def launch(
    body: Callable[[int, argparse.Namespace], None], parser: argparse.ArgumentParser
) -> None:
    """Adds the options that all twins have, and runs `body` on each rank."""
    parser.add_argument("--export", type=Path, required=True, help="what export_run wrote")
    parser.add_argument("--out", type=Path, required=True, help="an empty folder")
    parser.add_argument("--plain", action="store_true", help="no dropout and no augmentation")
    parser.add_argument("--compile", choices=["no", "blocks"], default="no")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.multiprocessing.start_processes(
        run_rank, (body, parser.parse_args()), RANKS, start_method="fork"
    )
