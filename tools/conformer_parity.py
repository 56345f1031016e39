"""Checks the Conformer's numbers against torchaudio, the PyTorch twin and jiwer."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import jiwer
from safetensors.torch import load_file
from torch import Tensor

from tools.twin.conformer import Conformer, subsampled
from tools.twin.speech_data import Clip, Loader, filter_bank
from tools.twin.speech_train import ctc_sum
from tools.twin.workload import Workload, read_records, run

TOLERANCE = 1e-4
STEPS = 10


def relative_error(ours: Tensor, reference: Tensor) -> float:
    return float((ours.double() - reference.double()).norm() / reference.double().norm())


def first_step_errors(folder: Path, step: list[list[Clip]]) -> dict[str, float]:
    ours = load_file(folder / "step1.safetensors")
    model = Conformer(folder / "initial", dropout=0.0)
    loader = Loader(folder / "initial", augment=False)
    features, logits = [], []
    for index, clips in enumerate(step):
        batch = loader.batch(clips)
        outputs = model(batch.features, batch.frames)
        (ctc_sum(outputs, batch) / sum(map(len, step))).backward()
        for row, clip in enumerate(clips):
            real = outputs[row, : subsampled(batch.frames[row])].detach()
            logits.append(relative_error(ours[f"logits.{index}.{row}"], real))
            features.append(
                relative_error(ours[f"features.{index}.{row}"], filter_bank(clip["path"]))
            )
    gradients = [
        relative_error(ours[f"gradient.{name}"], p.grad) for name, p in model.named_parameters()
    ]
    return {
        "features, worst clip": max(features),
        "logits, worst clip": max(logits),
        "gradients, worst tensor": max(gradients),
    }


def loss_errors(workload: Workload) -> dict[str, float]:
    pairs = zip(workload.run_lockstep(), workload.run_twin("speech_train", {}), strict=True)
    return {f"loss, worst of {STEPS} steps": max(abs(a["loss"] / b["loss"] - 1) for a, b in pairs)}


def score_errors(model: Path, corpus: Path, out: Path) -> dict[str, float]:
    run("eval/evaluate", {"model": model, "data": corpus, "out": out})
    scores = json.loads((out / "scores.json").read_text())
    records = read_records(out / "hypotheses.jsonl")
    texts = [record["reference"] for record in records], [record["text"] for record in records]
    return {
        "WER": abs(scores["wer"] / 100 - jiwer.wer(*texts)),
        "CER": abs(scores["cer"] / 100 - jiwer.cer(*texts)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True, help="a manifest of whole mono files")
    parser.add_argument("--model", default="conformer-tiny", help="a preset")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = {"micro_batch_seconds": 12, "max_steps": STEPS}
        workload = Workload(options.model, options.train, flags, folder, plain=True)
        errors = first_step_errors(folder, workload.export(values=True)[0]) | loss_errors(workload)
        errors |= score_errors(folder / "initial", options.train, folder / "scores")
    for what, error in errors.items():
        print(f"{what:26} {error:.1e}")
    if not all(error <= TOLERANCE for error in errors.values()):
        sys.exit(f"an error is above {TOLERANCE}")


if __name__ == "__main__":
    main()
