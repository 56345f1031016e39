"""Checks adapters against PEFT: each side loads the other's, with equal logits and gradients."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import logging

from tools.binaries import require, run
from tools.parity.first_step import first_step_errors, load_model
from tools.pypi import import_peft
from tools.twin.workload import PLAIN_T5, PLAIN_WHISPER, Workload

TOLERANCE = 1e-3


def errors_of(name: str, corpus: Path, whole: str, peft: Any, folder: Path) -> dict[str, float]:
    base = load_model(name)
    flags = {"max_steps": 1, "micro_batches": 1, "micro_batch_examples": 2}
    is_whisper = base.config.model_type == "whisper"
    shared = flags | ({**PLAIN_WHISPER, "language": "en"} if is_whisper else {**PLAIN_T5})
    errors = {}

    def compare(what: str, model: Any, ours: Path, gradients: bool) -> None:
        Workload(str(ours), corpus, shared, folder / "export").export(values=True)
        found = first_step_errors(model.eval(), folder / "export", gradients)
        errors.update({f"{what}, {kind}": error for kind, error in found.items()})

    torch.manual_seed(0)
    config = peft.LoraConfig(r=4, lora_alpha=3, use_rslora=True, target_modules="all-linear")
    if whole == "bias":
        config.bias = "all"
    elif whole:
        config.modules_to_save = [whole]
    theirs = peft.get_peft_model(base, config)
    for parameter in theirs.parameters():
        if parameter.requires_grad:
            parameter.data += 0.02 * torch.randn_like(parameter)
    theirs.save_pretrained(folder / "peft")
    compare("PEFT's adapter", theirs, folder / "peft", gradients=True)

    training = {"lora_rank": 4, "lora_train_whole": whole, "learning_rate": 0.002, "max_steps": 2}
    training |= {"warmup_steps": 0, "model": name, "train": corpus, "out": folder / "run"}
    run("trainer/train", shared | training | {"device": "cpu"})
    merged = folder / "run/final"
    loaded = peft.PeftModel.from_pretrained(load_model(name), merged / "adapter", is_trainable=True)
    compare("our adapter", loaded, merged / "adapter", gradients=True)
    for what, model in [("merged", load_model(merged)), ("no adapter", load_model(name))]:
        errors[f"{what}, logits"] = first_step_errors(model, folder / "export", False)["logits"]
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", required=True, help="summarizers or Whisper")
    parser.add_argument("--summaries", type=Path, default=Path("trainer/demo/summaries/dev.jsonl"))
    parser.add_argument("--speech", type=Path, default=Path("trainer/demo/speech/dev.jsonl"))
    parser.add_argument("--whole", default="", help="a module that trains whole, or bias")
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as work:
        peft = import_peft(Path(work) / "packages")
        for index, name in enumerate(options.models):
            corpus = options.speech if "whisper" in name else options.summaries
            errors = errors_of(name, corpus, options.whole, peft, Path(work) / str(index))
            print(f"{name}: " + "; ".join(f"{k} {v:.1e}" for k, v in errors.items()), flush=True)
            require(errors.pop("no adapter, logits") > 10 * TOLERANCE, "the adapter has an effect")
            require(all(error <= TOLERANCE for error in errors.values()), "both sides agree")


if __name__ == "__main__":
    main()
