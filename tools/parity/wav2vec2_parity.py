"""Checks logits, gradients, WER and folders of wav2vec 2.0 or HuBERT against transformers.

transformers takes one clip at a time, since padding changes its answers.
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
from transformers import AutoModelForCTC, Wav2Vec2Processor, logging

from tools.binaries import Records, require, run
from tools.twin.speech_data import SAMPLE_RATE, read_samples
from tools.twin.workload import PLAIN_WAV2VEC2, Workload

TOLERANCE = 1e-3
WER_TOLERANCE = 0.1
GRADIENT_SECONDS = 4


class Reference:
    def __init__(self, name: str) -> None:
        self.model, self.loading = AutoModelForCTC.from_pretrained(name, output_loading_info=True)
        self.processor = Wav2Vec2Processor.from_pretrained(name)

    def outputs(self, clip: dict[str, Any]) -> Any:
        samples = read_samples(clip["path"]).numpy()
        inputs = self.processor(
            samples, sampling_rate=SAMPLE_RATE, return_tensors="pt"
        ).input_values
        labels = self.processor.tokenizer(clip["text"], return_tensors="pt").input_ids
        return self.model(inputs, labels=labels)

    def logits(self, clip: dict[str, Any]) -> Tensor:
        with torch.no_grad():
            return self.outputs(clip).logits[0]

    def wer(self, clips: Records, logits: list[Tensor]) -> float:
        texts = [self.processor.decode(scores.argmax(-1)) for scores in logits]
        return 100 * float(jiwer.wer([clip["text"] for clip in clips], texts))


def export(options: argparse.Namespace, folder: Path, **flags: object) -> tuple[Records, Any]:
    """The clips of step 1 in the corpus's order, each with our logits; and all our values."""
    flags |= {"max_steps": 1, "layer_drop": 0, "mask_time_prob": 0, "train_feature_encoder": True}
    # LibTorch rounds otherwise on another number of threads.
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
    for clip in clips:
        (reference.outputs(clip).loss / len(clips)).backward()
    gradients = {
        name.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): parameter.grad
        for name, parameter in reference.model.named_parameters()
        # The keys' bias cancels in the softmax, and so has no gradient but rounding.
        if parameter.grad is not None and not name.endswith("k_proj.bias")
    }
    worst = max(float((ours[f"gradient.{n}"] - g).norm() / g.norm()) for n, g in gradients.items())
    print(f"The written folder loads. Gradients, relative norm of the worst tensor: {worst:.1e}")
    return {"gradients": worst <= TOLERANCE}


def check_corpus(options: argparse.Namespace, folder: Path, model: str) -> dict[str, bool]:
    reference = Reference(model)
    agree = {}
    theirs: list[Tensor] = []
    for seconds in options.batch_seconds:
        flags = {"micro_batches": 65536, "micro_batch_seconds": seconds, "gradients": False}
        clips, _ = export(options, folder, **flags)
        theirs = theirs or [reference.logits(clip) for clip in clips]
        ours = [clip["logits"] for clip in clips]
        errors = [float((a - b).abs().max()) for a, b in zip(ours, theirs, strict=True)]
        rates = reference.wer(clips, ours), reference.wer(clips, theirs)
        print(
            f"Batches of {seconds} s: largest difference of logits {max(errors[:10]):.1e} on ten "
            f"clips and {max(errors):.1e} on {len(clips)}; WER {rates[0]:.2f} and {rates[1]:.2f}"
        )
        agree[f"logits at {seconds} s"] = max(errors[:10]) <= TOLERANCE
        agree[f"WER at {seconds} s"] = abs(rates[0] - rates[1]) <= WER_TOLERANCE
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
