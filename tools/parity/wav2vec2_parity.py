"""Checks logits, gradients, WER and folders of wav2vec 2.0 or HuBERT against transformers.

transformers takes one clip at a time, since padding changes its answers. Pretrained models magnify
rounding, so each side's fp32 is judged by its distance to transformers' fp64.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import jiwer
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForCTC, Wav2Vec2Processor, logging

from tools.binaries import Records, require, run
from tools.twin.speech_data import SAMPLE_RATE, read_samples
from tools.twin.workload import PLAIN_WAV2VEC2, Workload

# Our distance may be so many times that of transformers.
MAX_RATIO = 2
WER_TOLERANCE = 0.1
GRADIENT_SECONDS = 4
EXACT_CLIPS = 20


class Reference:
    def __init__(self, name: str, dtype: torch.dtype = torch.float32) -> None:
        self.model, self.loading = AutoModelForCTC.from_pretrained(name, output_loading_info=True)
        self.model.to(dtype)
        self.processor = Wav2Vec2Processor.from_pretrained(name)

    def outputs(self, clip: dict[str, Any]) -> tuple[Tensor, Tensor]:
        samples = read_samples(clip["path"]).numpy()
        inputs = self.processor(
            samples, sampling_rate=SAMPLE_RATE, return_tensors="pt"
        ).input_values
        labels = self.processor.tokenizer(clip["text"], return_tensors="pt").input_ids
        logits = self.model(inputs.to(self.model.dtype)).logits[0]
        return logits, labels[0]

    def gradients(self, clips: Records) -> dict[str, Tensor]:
        """transformers would take the loss in fp32, whatever the model's type."""
        for clip in clips:
            logits, labels = self.outputs(clip)
            loss = functional.ctc_loss(
                logits.log_softmax(-1),
                labels,
                torch.tensor(len(logits)),
                torch.tensor(len(labels)),
                blank=self.model.config.pad_token_id,
                reduction="sum",
            )
            (loss / len(clips)).backward()
        return {
            name.replace("parametrizations.weight.original0", "weight_g").replace(
                "parametrizations.weight.original1", "weight_v"
            ): parameter.grad
            for name, parameter in self.model.named_parameters()
            # The keys' bias cancels in the softmax, and so has no gradient but rounding.
            if parameter.grad is not None and not name.endswith("k_proj.bias")
        }

    def logits(self, clip: dict[str, Any]) -> Tensor:
        with torch.no_grad():
            return self.outputs(clip)[0]

    def wer(self, clips: Records, logits: list[Tensor]) -> float:
        texts = [self.processor.decode(scores.argmax(-1)) for scores in logits]
        return 100 * float(jiwer.wer([clip["text"] for clip in clips], texts))


def is_near(what: str, ours: list[Tensor], theirs: list[Tensor], exact: list[Tensor]) -> bool:
    """A distance is the root mean square of the tensors' relative errors."""

    def distance(tensors: list[Tensor]) -> float:
        errors = [(a - b).norm() / b.norm() for a, b in zip(tensors, exact, strict=True)]
        return float(torch.stack(errors).square().mean().sqrt())

    print(f"{what}: {distance(ours):.1e} from fp64, and transformers {distance(theirs):.1e}")
    return distance(ours) <= MAX_RATIO * distance(theirs)


def export(options: argparse.Namespace, folder: Path, **flags: object) -> tuple[Records, Any]:
    """The clips of step 1 in the corpus's order, each with our logits; and all our values."""
    flags |= {"max_steps": 1, "layer_drop": 0, "mask_time_prob": 0, "train_feature_encoder": True}
    flags |= {"new_vocabulary": options.new_vocabulary, "threads": torch.get_num_threads()}
    step = Workload(options.model, options.data, {**flags, **PLAIN_WAV2VEC2}, folder).export(
        values=True
    )[0]
    values = load_file(folder / "step1.safetensors")
    clips = [
        clip | {"logits": values[f"logits.{index}.{row}"]}
        for index, micro_batch in enumerate(step)
        for row, clip in enumerate(micro_batch)
    ]
    return sorted(clips, key=lambda clip: int(clip["index"])), values


def check_written_folder(options: argparse.Namespace, folder: Path) -> dict[str, bool]:
    clips, ours = export(options, folder, micro_batches=2, micro_batch_seconds=GRADIENT_SECONDS)
    reference = Reference(str(folder / "initial"))
    require(not any(reference.loading.values()), f"the folder loads whole: {reference.loading}")
    theirs = reference.gradients(clips)
    exact = Reference(str(folder / "initial"), torch.float64).gradients(clips)
    own = [ours[f"gradient.{name}"] for name in theirs]
    return {"gradients": is_near("Gradients", own, [*theirs.values()], [*exact.values()])}


def check_corpus(options: argparse.Namespace, folder: Path, model: str) -> dict[str, bool]:
    reference = Reference(model)
    agree = {}
    first: list[Tensor] = []
    for seconds in options.batch_seconds:
        flags = {"micro_batches": 65536, "micro_batch_seconds": seconds, "gradients": False}
        clips, _ = export(options, folder, **flags)
        ours = [clip["logits"] for clip in clips]
        first = first or ours
        agree[f"the bits at {seconds} s"] = all(map(torch.equal, ours, first))
    theirs = [reference.logits(clip) for clip in clips]
    exact = [*map(Reference(model, torch.float64).logits, clips[:EXACT_CLIPS])]
    agree["logits"] = is_near("Logits", ours[:EXACT_CLIPS], theirs[:EXACT_CLIPS], exact)
    rates = reference.wer(clips, ours), reference.wer(clips, theirs)
    print(f"WER of {len(clips)} clips: {rates[0]:.2f}, and transformers {rates[1]:.2f}")
    agree["WER"] = abs(rates[0] - rates[1]) <= WER_TOLERANCE
    run("eval/evaluate", {"model": model, "data": options.data, "out": folder / "scores"})
    wer = json.loads((folder / "scores/scores.json").read_text())["wer"]
    print(f"evaluate: WER {wer:.2f}")
    return agree | {"evaluate's WER": abs(wer - rates[1]) <= WER_TOLERANCE}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a manifest of whole mono files")
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--new_vocabulary", action="store_true")
    parser.add_argument("--batch_seconds", type=float, nargs="+", default=[0.1, 120])
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        agree = check_written_folder(options, folder)
        written = str(folder / "initial")
        agree |= check_corpus(options, folder, written if options.new_vocabulary else options.model)
    differing = [what for what, holds in agree.items() if not holds]
    require(not differing, f"beyond the tolerance: {', '.join(differing)}")


if __name__ == "__main__":
    main()
