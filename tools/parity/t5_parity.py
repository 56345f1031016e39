"""Checks T5's tokens, logits, gradients, losses, texts and folders against transformers."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoTokenizer, T5ForConditionalGeneration, logging

from tools.binaries import Records, parse_records, read_records, run, write_records
from tools.twin.t5_train import IGNORED, Examples, model_inputs
from tools.twin.workload import PLAIN_T5, Workload

TOLERANCE = 1e-3
PREFIX = "summarize:"
MAX_NEW_TOKENS = 48


def source_of(record: dict[str, Any]) -> str:
    return " ".join(record["source"]) if "source" in record else str(record["document"])


def count_equal_tokens(tokenizer: Any, records: Records, plan: list[list[Examples]]) -> int:
    def is_equal(example: dict[str, Any]) -> bool:
        source = f"{PREFIX} {source_of(records[example['index']])}"
        targets = tokenizer(example["references"], truncation=True, max_length=128).input_ids
        sources = tokenizer([source], truncation=True, max_length=512).input_ids
        return example["source"] in sources and example["target"] in targets

    return sum(is_equal(example) for step in plan for examples in step for example in examples)


def first_step_errors(model: Any, folder: Path, step: list[Examples]) -> dict[str, float]:
    ours = load_file(folder / "step1.safetensors")
    tokens = sum(len(example["target"]) for examples in step for example in examples)
    logits = []
    for index, examples in enumerate(step):
        inputs = model_inputs(examples)
        real = inputs["labels"] != IGNORED
        outputs = model(**inputs)
        (outputs.loss * real.sum() / tokens).backward()
        logits.append(float((ours[f"logits.{index}"] - outputs.logits.detach()[real]).abs().max()))
    gradients = [
        float((ours[f"gradient.{name}"] - p.grad).norm() / p.grad.norm())
        for name, p in model.named_parameters()
    ]
    return {"logits, largest difference": max(logits), "gradients, worst tensor": max(gradients)}


def count_equal_texts(model: Any, tokenizer: Any, name: str, corpus: Path, beams: int) -> int:
    settings = {"num_beams": beams, "max_new_tokens": MAX_NEW_TOKENS}
    flags = {"model": name, "json": True, "prefix": PREFIX, "device": "cpu", **settings}
    ours = parse_records(run("eval/predict", flags, corpus))
    sources = [f"{PREFIX} {source_of(record)}" for record in read_records(corpus)]
    texts = []
    for first in range(0, len(sources), 10):
        batch = tokenizer(
            sources[first : first + 10],
            padding=True,
            truncation=True,
            max_length=512,
            return_tensors="pt",
        )
        texts += tokenizer.batch_decode(
            model.generate(**batch, **settings), skip_special_tokens=True
        )
    return sum(record["text"] == text for record, text in zip(ours, texts, strict=True))


def check(options: argparse.Namespace, folder: Path) -> bool:
    flags = {"prefix": PREFIX, "micro_batch_examples": 2, "max_epochs": 1}
    workload = Workload(options.model, options.train, {**flags, **PLAIN_T5}, folder)
    plan = workload.export(values=True)
    written, report = T5ForConditionalGeneration.from_pretrained(
        folder / "initial", output_loading_info=True
    )
    # A preset exists only as the folder that Lockstep wrote.
    name = str(folder / "initial") if options.model == "t5-tiny" else options.model
    model, tokenizer = (
        T5ForConditionalGeneration.from_pretrained(name),
        AutoTokenizer.from_pretrained(name),
    )
    inputs = model_inputs(plan[0][0])
    with torch.no_grad():
        folder_loads = not any(report.values()) and written(**inputs).logits.equal(
            model(**inputs).logits
        )
    print(f"{'our folder loads':28} {folder_loads}")

    records = read_records(options.train)
    equal = count_equal_tokens(AutoTokenizer.from_pretrained(folder / "initial"), records, plan)
    print(f"{'equal token ids':28} {equal} of {len(records)}")
    passed = folder_loads and equal == len(records)

    errors = first_step_errors(model, folder, plan[0])
    if options.steps > 0:
        few_steps = {**workload.flags, "max_steps": options.steps}
        short = Workload(options.model, options.train, few_steps, folder)
        short.export()
        errors[f"loss, worst of {options.steps} steps"] = short.loss_error("t5_train")
    for what, error in errors.items():
        print(f"{what:28} {error:.1e}")
        passed &= error <= TOLERANCE

    corpus = write_records(folder / "sources.jsonl", records[:50])
    for beams in [1, 4]:
        equal = count_equal_texts(model, tokenizer, name, corpus, beams)
        print(f"{f'equal texts, num_beams={beams}':28} {equal} of {len(records[:50])}")
        passed &= equal >= len(records[:50]) - 1
    return bool(passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True, help="SciTLDR's, or the demo's")
    parser.add_argument("--model", default="t5-tiny", help="a preset, a folder or a hub name")
    parser.add_argument("--steps", type=int, default=0, help="of training beside DDP")
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        if not check(parser.parse_args(), Path(folder)):
            sys.exit("Lockstep and transformers differ")


if __name__ == "__main__":
    main()
