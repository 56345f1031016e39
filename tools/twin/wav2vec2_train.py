"""Trains wav2vec 2.0 with transformers, on the batches of an exported run."""

import argparse
import json

import torch
from torch import Tensor
from transformers import AutoModelForCTC, AutoProcessor, logging

from tools.twin import ddp
from tools.twin.speech_data import SAMPLE_RATE, read_samples
from tools.twin.t5_train import IGNORED, Examples


class Loss(torch.nn.Module):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        folder = options.export / "initial"
        self.processor = AutoProcessor.from_pretrained(folder)
        # As in Lockstep, attention's weights have no dropout.
        self.network = AutoModelForCTC.from_pretrained(
            folder,
            attn_implementation=options.attention,
            attention_dropout=0.0,
            layerdrop=0.0,
            mask_time_prob=0.0,
        ).train()
        self.network.freeze_feature_encoder()
        if options.compile == "blocks":
            ddp.compile_each(self.network.wav2vec2.encoder.layers)

    def forward(self, clips: Examples, step_clips: int) -> Tensor:
        samples = [read_samples(clip["path"]).numpy() for clip in clips]
        padding = {"padding": True, "return_tensors": "pt"}
        inputs = self.processor(samples, sampling_rate=SAMPLE_RATE, **padding).input_values
        texts = self.processor.tokenizer(
            [clip["text"] for clip in clips], return_attention_mask=True, **padding
        )
        labels = texts.input_ids.masked_fill(texts.attention_mask == 0, IGNORED)
        return self.network(inputs, labels=labels).loss / step_clips


def train(rank: int, options: argparse.Namespace) -> None:
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    steps = [
        [(clips, sum(map(len, step))) for clips in ddp.share(step, rank)]
        for step in json.loads((options.export / "plan.json").read_text())
    ]
    ddp.train(Loss(options), steps, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attention", choices=["eager", "sdpa"], default="sdpa")
    ddp.launch(train, parser)
