"""Prepares a benchmark's model and corpus, or trains its twin. It prints its figures as JSON."""

import argparse
import importlib
import itertools
import json
import os
import random
import resource
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from tools.binaries import Records, read_records, write_records
from tools.kit.benchmarks import ALL_STEPS, BENCHMARKS, MICRO_BATCHES, STEPS
from tools.kit.twins.twin import Batch, Twin
from tools.twin.ddp import compile_each, make_optimizer
from tools.twin.workload import CLIP_NORM


def on_device(batch: Batch, device: str) -> Batch:
    return {
        name: tensor if name.endswith("lengths") else tensor.to(device, non_blocking=True)
        for name, tensor in batch.items()
    }


def prepare(twin: Twin, folder: Path, budget: float) -> dict[str, float]:
    """Also returns the loss on one.jsonl, in fp32 on the CPU."""
    twin.save(folder / "model")
    examples = twin.make_examples(folder)
    mean_length = sum(example["length"] for example in examples) / len(examples)
    count = round(1.2 * ALL_STEPS * MICRO_BATCHES * budget / mean_length)
    corpus = [examples[i % len(examples)] | {"id": str(i)} for i in range(count)]
    write_records(folder / "train.jsonl", corpus)
    write_records(folder / "one.jsonl", corpus[:1])
    with torch.no_grad():
        return {"loss": twin.eval()(twin.load(corpus[:1])).item()}


def plan(corpus: Records, budget: float) -> list[Records]:
    """Examples of similar length share a micro-batch, whose padded length is within the budget."""
    micro_batches: list[Records] = [[]]
    for example in sorted(corpus, key=lambda example: example["length"]):
        if micro_batches[-1] and example["length"] * (len(micro_batches[-1]) + 1) > budget:
            micro_batches.append([])
        micro_batches[-1].append(example)
    random.shuffle(micro_batches)
    return micro_batches


def run_steps(twin: Twin, micro_batches: list[Records], device: str) -> Iterator[None]:
    """Yields after each step, when the device has finished it."""
    workers = max(1, min(8, len(os.sched_getaffinity(0)) - 1))
    batches = iter(
        DataLoader(
            micro_batches,
            batch_size=None,
            collate_fn=twin.load,
            num_workers=workers,
            pin_memory=device == "cuda",
            multiprocessing_context="fork",
        )
    )
    optimizer = make_optimizer(p for p in twin.to(device).parameters() if p.requires_grad)
    while True:
        total = torch.zeros((), device=device)
        for batch in itertools.islice(batches, MICRO_BATCHES):
            with torch.autocast(device, torch.bfloat16):
                loss = twin(on_device(batch, device)) / MICRO_BATCHES
            loss.backward()
            total += loss.detach()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), CLIP_NORM, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        if not total.isfinite():
            raise SystemExit("error: the twin's loss is not finite")
        yield


def train(twin: Twin, folder: Path, budget: float, device: str) -> dict[str, float]:
    micro_batches = plan(read_records(folder / "train.jsonl"), budget)[: STEPS * MICRO_BATCHES]
    # The timed steps repeat the untimed ones, so that PyTorch has compiled and planned each shape.
    steps = itertools.islice(run_steps(twin, 3 * micro_batches, device), 2 * STEPS)
    times = [time.perf_counter() for _ in steps]
    length = sum(example["length"] for examples in micro_batches for example in examples)
    host_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    return {
        "speed": length / (times[-1] - times[STEPS - 1]),
        "megabytes": (torch.cuda.max_memory_reserved() if device == "cuda" else host_bytes) >> 20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["prepare", "eager", "compiled"])
    parser.add_argument("--benchmark", choices=BENCHMARKS, required=True)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--budget", type=float, required=True)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    options = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    module, name = BENCHMARKS[options.benchmark].twin.split(".")
    kind = getattr(importlib.import_module(f"tools.kit.twins.{module}"), name)
    twin = kind(tiny=options.device == "cpu", dropout=0.0 if options.action == "prepare" else 0.1)
    if options.action == "prepare":
        print(json.dumps(prepare(twin, options.folder, options.budget)))
        return
    torch.set_num_threads(1)
    # cuDNN's attention builds a graph for each new shape, and nearly every batch has one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    if options.action == "compiled":
        # A rehearsal only traces the blocks, as compiling for the CPU takes minutes and a compiler.
        compile_each(
            twin.blocks_to_compile(), "inductor" if options.device == "cuda" else "aot_eager"
        )
    print(json.dumps(train(twin, options.folder, options.budget, options.device)))


if __name__ == "__main__":
    main()
