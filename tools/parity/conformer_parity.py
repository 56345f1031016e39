"""Checks the Conformer's numbers against torchaudio, the PyTorch twin and jiwer."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import jiwer
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from tools.binaries import read_records, run
from tools.lockstep_conformer import BLANK, Conformer, subsampled
from tools.twin.speech_data import Batch, Clip, Loader, filter_bank, read_samples
from tools.twin.speech_train import ctc_sum
from tools.twin.workload import PLAIN_CONFORMER, Workload

TOLERANCE = 1e-4
STEPS = 10
CTC_WEIGHT = 0.3
SMOOTHING = 0.1


def relative_error(ours: Tensor, reference: Tensor) -> float:
    return float((ours.double() - reference.double()).norm() / reference.double().norm())


def attention_sum(model: Conformer, batch: Batch, smoothing: float) -> Tensor:
    edge = torch.tensor([BLANK])
    texts = batch.tokens.split(batch.token_counts.tolist())
    inputs = pad_sequence([torch.cat([edge, text]) for text in texts], batch_first=True)
    targets = pad_sequence([torch.cat([text, edge]) for text in texts], True, -100)
    logits = model.decoder(inputs, *model.encode(batch.features, batch.frames))
    return functional.cross_entropy(logits.mT, targets, label_smoothing=smoothing, reduction="sum")


def first_step_errors(folder: Path, step: list[list[Clip]]) -> dict[str, float]:
    ours = load_file(folder / "step1.safetensors")
    model = Conformer(folder / "initial", dropout=0.0)
    loader = Loader(folder / "initial", augment=False)
    features, logits = [], []
    for index, clips in enumerate(step):
        batch = loader.batch(clips)
        outputs = model(batch.features, batch.frames)
        loss = ctc_sum(outputs, batch) / sum(map(len, step))
        if hasattr(model, "decoder"):
            tokens = sum(len(clip["text"]) + 1 for clips in step for clip in clips)
            attention = attention_sum(model, batch, SMOOTHING) / tokens
            loss = CTC_WEIGHT * loss + (1 - CTC_WEIGHT) * attention
        loss.backward()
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
    return {f"loss, worst of {STEPS} steps": workload.loss_error("speech_train")}


def score_errors(model: Path, corpus: Path, out: Path) -> dict[str, float]:
    run("eval/evaluate", {"model": model, "data": corpus, "out": out})
    scores = json.loads((out / "scores.json").read_text())
    records = read_records(out / "hypotheses.jsonl")
    texts = [record["reference"] for record in records], [record["text"] for record in records]
    return {
        "WER": abs(scores["wer"] / 100 - jiwer.wer(*texts)),
        "CER": abs(scores["cer"] / 100 - jiwer.cer(*texts)),
    }


def search_errors(folder: Path, clip: Clip) -> dict[str, float]:
    """Scores each search's best text again in PyTorch."""
    # The twin's copy spells the unknown as Lockstep's texts do.
    copy = shutil.copytree(folder, folder.with_name("spelled"))
    units = copy / "characters.json"
    units.write_text(units.read_text().replace("<unk>", "\\u2047"))
    model, loader = Conformer(copy).eval(), Loader(copy, augment=False)
    errors = {}
    for decoder in ["attention", "attention_rescoring", "ctc_greedy"]:
        flags = {"model": folder, "json": True, "nbest": 1, "decoder": decoder}
        best = json.loads(run("eval/predict", flags, clip["path"]))["nbest"][0]
        if decoder == "ctc_greedy":
            samples = read_samples(clip["path"])
            errors["another greedy text"] = float(model.transcribe(samples) != best["text"])
            continue
        batch = loader.batch([clip | {"text": best["text"]}])
        with torch.no_grad():
            score = float(attention_sum(model, batch, 0))
            errors[f"{decoder}'s score"] = abs(best["attention_score"] / score + 1)
            if decoder == "attention":
                score = float(ctc_sum(model(batch.features, batch.frames), batch))
                errors["its CTC prefix score"] = abs(best["ctc_score"] / score + 1)
    return errors


def joint_errors(corpus: Path, folder: Path) -> dict[str, float]:
    flags = {"micro_batch_seconds": 12, "max_steps": 1, "label_smoothing": SMOOTHING}
    workload = Workload("conformer-joint-tiny", corpus, {**flags, **PLAIN_CONFORMER}, folder)
    step = workload.export(values=True)[0]
    errors = first_step_errors(folder, step)
    # Without spaces, a text gives its tokens back.
    units = folder / "initial/characters.json"
    units.write_text(units.read_text().replace('" "', '"_"'))
    errors |= search_errors(folder / "initial", step[0][0])
    return {f"joint: {what}": error for what, error in errors.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True, help="a manifest of whole mono files")
    parser.add_argument("--model", default="conformer-tiny", help="a preset")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = {"micro_batch_seconds": 12, "max_steps": STEPS}
        workload = Workload(options.model, options.train, {**flags, **PLAIN_CONFORMER}, folder)
        errors = first_step_errors(folder, workload.export(values=True)[0]) | loss_errors(workload)
        errors |= score_errors(folder / "initial", options.train, folder / "scores")
        errors |= joint_errors(options.train, folder / "joint")
    for what, error in errors.items():
        print(f"{what:36} {error:.1e}")
    if not all(error <= TOLERANCE for error in errors.values()):
        sys.exit(f"an error is above {TOLERANCE}")


if __name__ == "__main__":
    main()
