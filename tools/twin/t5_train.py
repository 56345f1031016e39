"""Trains T5 with transformers, `generate` and rouge-score, on the batches of an exported run."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from rouge_score.rouge_scorer import RougeScorer
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, T5ForConditionalGeneration, logging
from transformers.modeling_outputs import BaseModelOutput

from tools.twin import ddp

Examples = list[dict[str, Any]]
IGNORED = -100


def padded(examples: Examples, key: str, padding: int) -> Tensor:
    return pad_sequence([torch.tensor(e[key]) for e in examples], True, padding)


def model_inputs(examples: Examples) -> dict[str, Tensor]:
    sources = padded(examples, "source", 0)
    labels = padded(examples, "target", IGNORED)
    mask = padded(examples, "source", IGNORED) != IGNORED
    return {"input_ids": sources, "attention_mask": mask, "labels": labels}


class Loss(torch.nn.Module):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        folder = options.export / "initial"
        dropout = 0.0 if options.plain else 0.1
        self.t5 = T5ForConditionalGeneration.from_pretrained(
            folder, dropout_rate=dropout, attn_implementation=options.attention
        )
        if options.compile == "blocks":
            # In `generate`, attention's cache would have it compiled again and again.
            feed_forwards = [block.layer[-1] for block in self.t5.decoder.block]
            decoding = feed_forwards if options.rl_weight > 0 else self.t5.decoder.block
            ddp.compile_each([*self.t5.encoder.block, *decoding])
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.scorer = RougeScorer(["rougeL"], use_stemmer=True)
        self.rl_weight: float = options.rl_weight

    def rewards(self, summaries: Tensor, examples: Examples) -> Tensor:
        texts = self.tokenizer.batch_decode(summaries, skip_special_tokens=True)
        pairs = zip(examples, texts, strict=True)
        return torch.tensor(
            [self.scorer.score_multi(e["references"], text)["rougeL"].fmeasure for e, text in pairs]
        )

    def self_critical_sum(self, inputs: dict[str, Tensor], examples: Examples) -> Tensor:
        """One encoder pass serves both decodings and the rescoring."""
        self.t5.eval()
        mask = inputs["attention_mask"]
        encoded = self.t5.encoder(inputs["input_ids"], attention_mask=mask).last_hidden_state

        def generate(**settings: Any) -> Tensor:
            given = BaseModelOutput(encoded.detach())
            return self.t5.generate(encoder_outputs=given, attention_mask=mask, **settings)

        greedy, samples = generate(), generate(do_sample=True, top_k=0)
        advantages = self.rewards(samples, examples) - self.rewards(greedy, examples)
        logits = self.t5(
            encoder_outputs=(encoded,),
            attention_mask=mask,
            decoder_input_ids=samples[:, :-1],
            use_cache=False,
        ).logits
        tokens = samples[:, 1:]
        ends = tokens == self.tokenizer.eos_token_id
        labels = tokens.masked_fill(ends.cumsum(1) > ends, IGNORED)
        costs = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        return (advantages * costs.view_as(labels).sum(1)).sum()

    def forward(self, examples: Examples, step_tokens: int, step_examples: int) -> Tensor:
        inputs = model_inputs(examples)
        self.t5.train()
        ml = (
            self.t5(**inputs, use_cache=False).loss
            * (inputs["labels"] != IGNORED).sum()
            / step_tokens
        )
        if self.rl_weight == 0:
            return ml
        rl = self.self_critical_sum(inputs, examples) / step_examples
        return self.rl_weight * rl + (1 - self.rl_weight) * ml


def steps_of(export: Path, rank: int) -> list[ddp.Step]:
    """Each of the rank's micro-batches comes with its step's target tokens and examples."""
    steps: list[ddp.Step] = []
    for step in json.loads((export / "plan.json").read_text()):
        tokens = sum(len(e["target"]) for examples in step for e in examples)
        steps.append(
            [(examples, tokens, sum(map(len, step))) for examples in ddp.share(step, rank)]
        )
    return steps


def train(rank: int, options: argparse.Namespace) -> None:
    logging.disable_progress_bar()
    torch.manual_seed(rank)
    loss = Loss(options)
    blocks = [*loss.t5.encoder.block, *loss.t5.decoder.block] if options.parallel == "fsdp" else []
    ddp.train(loss, steps_of(options.export, rank), options, blocks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rl_weight", type=float, default=0.0)
    parser.add_argument("--attention", choices=["eager", "sdpa"], default="sdpa")
    parser.add_argument("--parallel", choices=["ddp", "fsdp"], default="ddp")
    ddp.launch(train, parser)
