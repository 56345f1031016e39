"""Compares the reward's losses and their gradients with PyTorch's in fp64, on the same outputs.

The policies are a table of bigrams and CTC, and jiwer counts the errors.
"""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import jiwer
import torch
from torch import Tensor
from torch.nn import functional

from tools.binaries import parse_records, require, run, write_records

Case = dict[str, Any]
Output = list[int]
SHAPE = [4, 6, 6]
REFERENCES = ["2 3 1", "4 1", "5 5 2 1", "3"]
SAMPLES = 5
TOLERANCE = 2e-5


def log_probability(case: Case, table: Tensor, source: int, output: Output) -> Tensor:
    scores = (table[source] / case["rl_temperature"]).log_softmax(1)
    if not case["ctc"]:
        return scores[[0, *output[:-1]], output].sum()
    frames, target = case["frames"][source], torch.tensor([output], dtype=torch.long)
    return -functional.ctc_loss(scores[:, None], target, [frames], [len(output)], reduction="sum")


def reward(source: int, output: Output) -> float:
    errors = jiwer.process_words(REFERENCES[source], " ".join(map(str, output)))
    return -float(errors.substitutions + errors.deletions + errors.insertions)


def lead_over_others(values: Tensor) -> Tensor:
    return values - (values.sum() - values) / (len(values) - 1)


def advantages(baseline: str, rewards: Tensor, greedy: float) -> Tensor:
    if baseline == "group":
        return (rewards - rewards.mean()) / (rewards.std() + 1e-4)
    return rewards - greedy if baseline == "greedy" else lead_over_others(rewards)


def losses_of(case: Case, ours: Case, weights: Tensor, start: Tensor, source: int) -> list[Tensor]:
    """Returns two losses that have the gradients of rl and kl, and then the value of kl."""
    if case["rl_nbest"]:
        outputs = ours["lists"][source]
        greedy = outputs[0]
    else:
        greedy, *outputs = ours["drawn"][source * (SAMPLES + 1) :][: SAMPLES + 1]
    log_p, log_q = (
        torch.stack([log_probability(case, table, source, output) for output in outputs])
        for table in [weights, start]
    )
    rewards = torch.tensor([reward(source, output) for output in outputs], dtype=torch.float64)
    gains = advantages(case["rl_baseline"], rewards, reward(source, greedy))
    if not case["rl_nbest"]:
        ratios = (log_p - log_q).detach()
        return [-(gains * log_p).sum(), (lead_over_others(ratios) * log_p).sum(), ratios.sum()]
    # This is the expected risk of Prabhavalkar et al. (2018), and autograd finds its gradient.
    risk = -(log_p.softmax(0) * (gains if case["rl_baseline"] == "group" else rewards)).sum()
    divergence = functional.kl_div(
        log_q.log_softmax(0), log_p.log_softmax(0), reduction="sum", log_target=True
    )
    return [SAMPLES * risk, SAMPLES * divergence, SAMPLES * divergence]


def errors_of(case: Case, ours: Case) -> list[float]:
    weights, start = (torch.tensor(case[key]).double().view(SHAPE) for key in ["weights", "start"])
    weights.requires_grad_()
    each = [torch.stack(losses_of(case, ours, weights, start, i)) for i in range(SHAPE[0])]
    *losses, divergence = torch.stack(each).sum(0)
    errors = []
    for name, loss in zip(["rl", "kl"], losses, strict=True):
        expected = torch.autograd.grad(loss, weights, retain_graph=True)[0].flatten()
        errors.append(
            float((torch.tensor(ours[f"{name}_gradient"]) - expected).norm() / expected.norm())
        )
    return [*errors, abs(ours["kl"] / divergence.item() - 1)]


def main() -> None:
    torch.manual_seed(0)
    baselines = ["greedy", "leave_one_out", "group"]
    cases: list[Case] = [
        {
            "ctc": ctc,
            "rl_nbest": nbest,
            "rl_baseline": baseline,
            "rl_reward": "wer",
            "rl_samples": SAMPLES,
            "rl_temperature": 0.7,
            "rl_kl": 1,
            "shape": SHAPE,
            "weights": torch.randn(SHAPE).flatten().tolist(),
            "start": torch.randn(SHAPE).flatten().tolist(),
            "frames": [6, 3, 5, 1],
            "references": REFERENCES,
        }
        for ctc, nbest, baseline in itertools.product([False, True], [False, True], baselines)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = write_records(Path(folder) / "cases.jsonl", cases)
        results = parse_records(run("tools/parity/export_reward", {}, path))
    print(
        "policy   outputs  baseline       rl's gradient, kl's gradient and kl, as relative errors"
    )
    for case, ours in zip(cases, results, strict=True):
        errors = errors_of(case, ours)
        policy, outputs = (
            "CTC" if case["ctc"] else "decoder",
            "list" if case["rl_nbest"] else "samples",
        )
        print(f"{policy:9}{outputs:9}{case['rl_baseline']:14}", *(f"{e:.1e}" for e in errors))
        require(all(error < TOLERANCE for error in errors), f"an error is above {TOLERANCE}")


if __name__ == "__main__":
    main()
