"""Checks a summarizer's tokens, logits, gradients, texts and folders against transformers."""

import argparse
import json
import string
import sys
import tempfile
import time
import unicodedata
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, PreTrainedTokenizerFast, logging

from tools.binaries import Records, parse_records, read_records, run, write_records
from tools.parity.first_step import first_step_errors, load_model, logits_and_targets
from tools.twin.workload import PLAIN_T5, Workload

TOLERANCE = 1e-3
MAX_NEW_TOKENS = 48


class Reference:
    """The model in transformers. It reads text as `written`, the folder from Lockstep, says."""

    def __init__(self, name: str, written: Path) -> None:
        self.name = name
        self.model = load_model(name)
        self.is_prompted = not self.model.config.is_encoder_decoder
        # AutoTokenizer leaves out a step of SmolLM2's tokenizer.json; see docs/models.md.
        kind = PreTrainedTokenizerFast if self.is_prompted else AutoTokenizer
        self.tokenizer = kind.from_pretrained(written)
        self.tokenizer.padding_side = "left" if self.is_prompted else "right"
        config = json.loads((written / "config.json").read_text())
        self.prefix = config["task_specific_params"]["summarization"]["prefix"]
        self.stored = config["lockstep"]

    def source(self, record: dict[str, Any], cuts: bool = True) -> Any:
        text = record.get("document") or record.get("article") or " ".join(record["source"])
        text = unicodedata.normalize("NFC", self.prefix + text)
        if not self.is_prompted:
            limit = self.stored["max_source_tokens"] if cuts else 10**9
            return self.tokenizer(text, truncation=True, max_length=limit).input_ids
        prompt = self.stored["prompt"].replace("{document}", text.strip(string.whitespace))
        if self.tokenizer.chat_template is None:
            return self.tokenizer(prompt + "\n").input_ids
        chat = [{"role": "user", "content": prompt}]
        return self.tokenizer.apply_chat_template(chat, add_generation_prompt=True).input_ids

    def targets(self, texts: list[str]) -> Any:
        limit = self.stored["max_target_tokens"]
        if not self.is_prompted:
            return self.tokenizer(texts, truncation=True, max_length=limit).input_ids
        plain = self.tokenizer(texts, add_special_tokens=False).input_ids
        return [[*ids[: limit - 1], self.tokenizer.eos_token_id] for ids in plain]

    def has_tokens(self, record: dict[str, Any], example: dict[str, Any]) -> bool:
        has_source: bool = example["source"] == self.source(record)
        return has_source and example["target"] in self.targets(example["references"])

    def texts(self, records: Records, settings: dict[str, int]) -> list[str]:
        texts = []
        for first in range(0, len(records), 5):
            sources = [self.source(record) for record in records[first : first + 5]]
            batch = self.tokenizer.pad({"input_ids": sources}, return_tensors="pt")
            tokens = self.model.generate(**batch, **settings)
            start = batch.input_ids.shape[1] if self.is_prompted else 0
            texts += self.tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True)
        return texts

    def count_equal_texts(self, corpus: Path, settings: dict[str, int]) -> int:
        """A decoder-only model's prompts are decoded in batches, and also each alone."""
        records = read_records(corpus)
        cut = sum(self.source(record) != self.source(record, cuts=False) for record in records)
        start = time.perf_counter()
        texts = self.texts(records, settings)
        theirs = time.perf_counter() - start
        counts: list[int] = []
        for batching in [{}, {"eval_batch_tokens": 1}] if self.is_prompted else [{}]:
            flags = {"model": self.name, "json": True, "device": "cpu", **settings, **batching}
            start = time.perf_counter()
            ours = parse_records(run("eval/predict", flags, corpus))
            counts.append(sum(a["text"] == b for a, b in zip(ours, texts, strict=True)))
            print(
                f"equal texts with {settings | batching or 'the stored settings'}: {counts[-1]} of "
                f"{len(texts)}, {cut} of them cut; {time.perf_counter() - start:.0f} s beside "
                f"{theirs:.0f} s in transformers"
            )
        return min(counts)


def check_training(options: argparse.Namespace, folder: Path) -> tuple[Reference, bool]:
    flags = {"micro_batch_examples": 2, "max_epochs": 1}
    workload = Workload(options.model, options.train, {**flags, **PLAIN_T5}, folder)
    plan = workload.export(values=options.gradients)
    initial = folder / "initial"
    written, report = load_model(initial, output_loading_info=True)
    # A preset exists only as the folder that Lockstep wrote.
    reference = Reference(str(initial) if options.model == "t5-tiny" else options.model, initial)
    with torch.no_grad():
        logits = [logits_and_targets(m, plan[0][0], folder)[0] for m in [written, reference.model]]
    folder_loads = not any(report.values()) and torch.equal(*logits)
    print(f"{'our folder loads':28} {folder_loads}")

    records = read_records(options.train)
    examples = [example for step in plan for micro_batch in step for example in micro_batch]
    equal = sum(reference.has_tokens(records[example["index"]], example) for example in examples)
    print(f"{'equal token ids':28} {equal} of {len(records)}")

    errors = first_step_errors(reference.model, folder) if options.gradients else {}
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
    searches = [{"num_beams": beams, "max_new_tokens": MAX_NEW_TOKENS} for beams in options.beams]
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
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--stored", action="store_true", help="decode with the model's settings")
    parser.add_argument("--gradients", action=argparse.BooleanOptionalAction, default=True)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        if not check(parser.parse_args(), Path(folder)):
            sys.exit("Lockstep and transformers differ")


if __name__ == "__main__":
    main()
