"""The training benchmarks: Lockstep beside a twin, or beside itself with other settings."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tools.binaries import Command, Flags, require
from tools.pypi import add_packages
from tools.twin import flops, memory
from tools.twin.sides import Figures, Side, Sides
from tools.twin.workload import PLAIN_CONFORMER, PLAIN_T5, PLAIN_WHISPER, Workload

# What the peers' lock lacks of SpeechBrain, which conda-forge does not have.
SPEECHBRAIN = ["speechbrain==1.1.2", "hyperpyyaml==1.2.3", "ruamel.yaml==0.18.16", "scipy==1.16.3"]
LOSS_STEPS = 20


@dataclass(frozen=True)
class Training:
    model: str
    corpus: str  # Under --data.
    flags: Flags
    untimed_steps: int
    timed_steps: int
    twin: str
    twin_flags: Flags
    twin_choices: Mapping[str, tuple[object, object]]  # It takes the faster of each pair.

    @property
    def is_speech(self) -> bool:
        return self.twin not in ["t5_train", "lm_train"]

    def loss_errors(self, data: Path, folder: Path) -> list[float]:
        plain = PLAIN_CONFORMER if self.is_speech else PLAIN_T5
        flags = {**self.flags, **plain, "max_steps": LOSS_STEPS}
        workload = Workload(self.model, data / self.corpus, flags, folder)
        workload.export()
        return workload.loss_errors(self.twin)

    def side(self, workload: Workload, command: Command, lengths: dict[int, float]) -> Side:
        """A twin logs no lengths of samples, so `lengths` keeps Lockstep's, by step."""
        timed = slice(self.untimed_steps, self.untimed_steps + self.timed_steps)
        steps = [[e for examples in step for e in examples] for step in workload.plan()[timed]]
        work = sum(e["seconds"] if self.is_speech else 1 for step in steps for e in step)
        model = flops.Model(workload.folder / "initial")

        def time() -> Figures:
            records = workload.train(command)
            before, last = records[timed.start - 1], records[timed.stop - 1]
            require(not any(record.get("skipped") for record in records), "no step is skipped")
            require(before.get("graphs") == last.get("graphs"), "no timed step compiles")
            seconds = last["timings"]["seconds"] - before["timings"]["seconds"]
            for index, record in enumerate(records[timed]):
                if "sample_length" in record:
                    lengths[index] = record["sample_length"]
            operations = sum(
                model.flops(example, lengths.get(index))
                for index, step in enumerate(steps)
                for example in step
            )
            return {
                "throughput": work / seconds,
                "gflops": operations / seconds / 1e9,
                "first_step_seconds": records[0]["wait"],
            }

        def peak_megabytes() -> int:
            peaks: list[int] = []
            workload.train(command, lambda pid: peaks.append(memory.peak_megabytes(pid)))
            return peaks[0]

        return Side(time, peak_megabytes)

    def fastest_options(self, workload: Workload, twin: str, fixed: Flags) -> Flags:
        """Tries each choice in turn, with the winners of the earlier ones."""

        def speed(options: Flags) -> float:
            side = self.side(workload, workload.twin(twin, {**fixed, **options}), {})
            throughput = side.time()["throughput"]
            print(f"{options}: {throughput:.2f}", file=sys.stderr)
            return throughput

        best = {name: values[0] for name, values in self.twin_choices.items()}
        best_speed = speed(best)
        for name, (_, other) in self.twin_choices.items():
            if (other_speed := speed(best | {name: other})) > best_speed:
                best[name], best_speed = other, other_speed
        return best

    def sides(self, data: Path, folder: Path, against: str) -> Sides:
        end = self.untimed_steps + self.timed_steps
        # Audio is loaded ahead, so without further steps the last timed ones would load nothing.
        flags = {**self.flags, "max_steps": end + 2 if self.is_speech else end}
        workload = Workload(self.model, data / self.corpus, flags, folder)
        workload.export()
        about: dict[str, object] = {
            "unit": "audio seconds a second" if self.is_speech else "abstracts a second",
            "parameters": flops.Model(folder / "initial").parameters,
            "machine_gflops": flops.machine_flops() / 1e9,
        }
        if against == "one_rank":
            other = [
                "taskset",
                "-c",
                str(min(os.sched_getaffinity(0))),
                *workload.lockstep(nproc=1),
            ]
        elif against == "fp32":
            other = workload.lockstep(reduction="fp32")
        elif against == "unsharded":
            other = workload.lockstep()
        else:
            twin, fixed = self.twin, dict(self.twin_flags)
            if against == "fsdp":
                fixed["parallel"] = "fsdp"
            if against == "speechbrain":
                twin, fixed["packages"] = "speechbrain_train", folder / "packages"
                add_packages(SPEECHBRAIN, folder / "packages")
            about["peer_options"] = options = self.fastest_options(workload, twin, fixed)
            other = workload.twin(twin, {**fixed, **options})
        lengths: dict[int, float] = {}
        shards = against in ["unsharded", "fsdp"]
        ours = self.side(workload, workload.lockstep(shard_model=shards), lengths)
        return Sides(ours, self.side(workload, other, lengths), about)


def conformer(preset: str, corpus: str, seconds: float, untimed: int, timed: int) -> Training:
    choices = {"workers": (0, 1), "compile": ("no", "blocks")}
    flags = {"micro_batch_seconds": seconds}
    return Training(preset, corpus, flags, untimed, timed, "speech_train", {}, choices)


def t5(rl_weight: float, timed: int) -> Training:
    reward = {"rl_weight": rl_weight}
    flags = {"micro_batch_examples": 8, "micro_batch_tokens": 10**6, "max_new_tokens": 48, **reward}
    choices = {"attention": ("sdpa", "eager"), "compile": ("no", "blocks")}
    corpus = "scitldr-a/train.jsonl"
    return Training("google-t5/t5-small", corpus, flags, 1, timed, "t5_train", reward, choices)


def whisper() -> Training:
    """Both sides pad each clip to a window, and neither augments it."""
    flags = {**PLAIN_WHISPER, "language": "ru", "micro_batch_seconds": 30}
    choices = {"attention": ("sdpa", "eager"), "compile": ("no", "blocks")}
    corpus = "asterisk-ru/train.jsonl"
    return Training("openai/whisper-tiny", corpus, flags, 1, 3, "whisper_train", {}, choices)


def lm_lora() -> Training:
    """Both sides adapt every linear layer of the blocks, and compute in fp32."""
    flags = {"lora_rank": 16, "dropout": 0, "micro_batch_examples": 4, "micro_batch_tokens": 10**6}
    choices = {"attention": ("sdpa", "eager"), "compile": ("no", "blocks")}
    model, corpus = "HuggingFaceTB/SmolLM2-135M-Instruct", "scitldr-a/train.jsonl"
    return Training(model, corpus, flags, 1, 2, "lm_train", {}, choices)


BENCHMARKS = {
    "conformer_tiny": conformer("conformer-tiny", "an4/train.jsonl", 24, 3, 20),
    "conformer_base": conformer("conformer-base", "librispeech-test/test.jsonl", 30, 2, 4),
    "t5_likelihood": t5(rl_weight=0, timed=2),
    "t5_self_critical": t5(rl_weight=0.99, timed=1),
    "whisper_train": whisper(),
    "lm_lora": lm_lora(),
}
