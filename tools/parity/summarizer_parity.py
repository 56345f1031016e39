"""Checks a summarizer's tokens, logits, gradients, texts and folders against transformers."""

import argparse
import json
import sys
import tempfile
import time
import unicodedata
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, logging

from tools.binaries import parse_records, read_records, run, write_records
from tools.twin.t5_train import IGNORED, Examples, model_inputs
from tools.twin.workload import PLAIN_T5, Workload

TOLERANCE = 1e-3
MAX_NEW_TOKENS = 48


class Reference:
    """The model in transformers. It reads text as `written`, the folder from Lockstep, says."""

    def __init__(self, name: str, written: Path) -> None:
        self.name = name
        self.model = AutoModelForSeq2SeqLM.from_pretrained(name)
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        config = json.loads((written / "config.json").read_text())
        self.prefix = config["task_specific_params"]["summarization"]["prefix"]
        self.limits = config["lockstep"]

    def source(self, record: dict[str, Any]) -> str:
        text = record.get("document") or record.get("article") or " ".join(record["source"])
        return unicodedata.normalize("NFC", self.prefix + text)

    def has_tokens(self, record: dict[str, Any], example: dict[str, Any]) -> bool:
        def encode(texts: list[str], limit: str) -> Any:
            return self.tokenizer(texts, truncation=True, max_length=self.limits[limit]).input_ids

        return example["source"] in encode([self.source(record)], "max_source_tokens") and example[
            "target"
        ] in encode(example["references"], "max_target_tokens")

    def count_equal_texts(self, corpus: Path, settings: dict[str, int]) -> int:
        flags = {"model": self.name, "json": True, "device": "cpu", **settings}
        start = time.perf_counter()
        ours = parse_records(run("eval/predict", flags, corpus))
        middle = time.perf_counter()
        sources = [self.source(record) for record in read_records(corpus)]
        limit = self.limits["max_source_tokens"]
        cut = sum(len(ids) > limit for ids in self.tokenizer(sources).input_ids)
        texts = []
        for first in range(0, len(sources), 5):
            batch = self.tokenizer(
                sources[first : first + 5],
                padding=True,
                truncation=True,
                max_length=limit,
                return_tensors="pt",
            )
            texts += self.tokenizer.batch_decode(
                self.model.generate(**batch, **settings), skip_special_tokens=True
            )
        equal: int = sum(record["text"] == text for record, text in zip(ours, texts, strict=True))
        print(
            f"equal texts with {settings or 'the stored settings'}: {equal} of {len(texts)}, "
            f"{cut} of them cut; {middle - start:.0f} s beside "
            f"{time.perf_counter() - middle:.0f} s in transformers"
        )
        return equal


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
        # The keys' bias cancels in the softmax, and so has no gradient but rounding.
        if not name.endswith("k_proj.bias")
    ]
    return {"logits, largest difference": max(logits), "gradients, worst tensor": max(gradients)}


def check_training(options: argparse.Namespace, folder: Path) -> tuple[Reference, bool]:
    flags = {"micro_batch_examples": 2, "max_epochs": 1}
    workload = Workload(options.model, options.train, {**flags, **PLAIN_T5}, folder)
    plan = workload.export(values=options.gradients)
    initial = folder / "initial"
    written, report = AutoModelForSeq2SeqLM.from_pretrained(initial, output_loading_info=True)
    # A preset exists only as the folder that Lockstep wrote.
    reference = Reference(str(initial) if options.model == "t5-tiny" else options.model, initial)
    inputs = model_inputs(plan[0][0])
    with torch.no_grad():
        folder_loads = not any(report.values()) and written(**inputs).logits.equal(
            reference.model(**inputs).logits
        )
    print(f"{'our folder loads':28} {folder_loads}")

    records = read_records(options.train)
    reference.tokenizer = AutoTokenizer.from_pretrained(initial)
    examples = [example for step in plan for micro_batch in step for example in micro_batch]
    equal = sum(reference.has_tokens(records[example["index"]], example) for example in examples)
    print(f"{'equal token ids':28} {equal} of {len(records)}")

    errors = first_step_errors(reference.model, folder, plan[0]) if options.gradients else {}
    if options.steps > 0:
        few_steps = {**workload.flags, "max_steps": options.steps}
        short = Workload(options.model, options.train, few_steps, folder)
        short.export()
        errors[f"loss, worst of {options.steps} steps"] = short.loss_error("t5_train")
    for what, error in errors.items():
        print(f"{what:28} {error:.1e}")
    are_close = all(error <= TOLERANCE for error in errors.values())
    return reference, folder_loads and equal == len(records) and are_close


def check(options: argparse.Namespace, folder: Path) -> bool:
    reference, passed = check_training(options, folder)
    records = read_records(options.train)[: options.texts]
    corpus = write_records(folder / "sources.jsonl", records)
    searches = [{"num_beams": beams, "max_new_tokens": MAX_NEW_TOKENS} for beams in [1, 4]]
    for settings in [{}] if options.stored else searches:
        passed &= reference.count_equal_texts(corpus, settings) >= len(records) - 1
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--train", type=Path, required=True, help="SciTLDR, CNN/DailyMail or the demo"
    )
    parser.add_argument("--model", default="t5-tiny", help="a preset, a folder or a hub name")
    parser.add_argument("--steps", type=int, default=0, help="of training T5 beside DDP")
    parser.add_argument("--texts", type=int, default=50, help="documents to summarize")
    parser.add_argument("--stored", action="store_true", help="decode with the model's settings")
    parser.add_argument("--gradients", action=argparse.BooleanOptionalAction, default=True)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        if not check(parser.parse_args(), Path(folder)):
            sys.exit("Lockstep and transformers differ")


if __name__ == "__main__":
    main()
