"""Trains a language model's adapter with transformers and PEFT, on an exported run's batches."""

import argparse
import json

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, logging

from tools.pypi import import_peft
from tools.twin import ddp
from tools.twin.t5_train import IGNORED, Examples, model_inputs, steps_of


def prompted_inputs(examples: Examples) -> dict[str, Tensor]:
    """Each label has the place of its own token, and the prompts have none."""
    return model_inputs(
        [
            {
                "source": e["source"] + e["target"],
                "target": [IGNORED] * len(e["source"]) + e["target"],
            }
            for e in examples
        ]
    )


class Loss(torch.nn.Module):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        adapter = options.export / "initial/adapter"
        config = json.loads((adapter / "adapter_config.json").read_text())
        base = AutoModelForCausalLM.from_pretrained(
            config["base_model_name_or_path"],
            revision=config["revision"],
            dtype=torch.float32,
            attn_implementation=options.attention,
        )
        peft = import_peft(options.export / "packages")
        self.model = peft.PeftModel.from_pretrained(base, adapter, is_trainable=True).train()
        if options.compile == "blocks":
            ddp.compile_each(base.model.layers)

    def forward(self, examples: Examples, step_tokens: int, _: int) -> Tensor:
        inputs = prompted_inputs(examples)
        # The padding comes last, so the causal mask hides it, and attention takes its fastest path.
        del inputs["attention_mask"]
        return self.model(**inputs, use_cache=False, num_items_in_batch=step_tokens).loss


def train(rank: int, options: argparse.Namespace) -> None:
    logging.disable_progress_bar()
    if rank == 0:
        import_peft(options.export / "packages")
    torch.distributed.barrier()
    ddp.train(Loss(options), steps_of(options.export, rank), options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attention", choices=["eager", "sdpa"], default="sdpa")
    ddp.launch(train, parser)
