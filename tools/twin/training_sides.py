"""The training benchmarks: Lockstep beside a twin, or beside itself with other settings."""

import os
from dataclasses import dataclass
from pathlib import Path

from tools.binaries import Command, Flags, require
from tools.pypi import add_packages
from tools.twin import flops, memory
from tools.twin.sides import Choices, Figures, Side, Sides, fastest
from tools.twin.workload import PLAIN_CONFORMER, PLAIN_T5, PLAIN_WHISPER, RANKS, Workload

# What the peers' lock lacks of SpeechBrain, which conda-forge does not have.
SPEECHBRAIN = ["speechbrain==1.1.2", "hyperpyyaml==1.2.3", "ruamel.yaml==0.18.16", "scipy==1.16.3"]
LOSS_STEPS = 20
TRANSFORMERS_CHOICES = {"compile": ("no", "blocks"), "attention": ("sdpa", "eager")}


@dataclass(frozen=True)
class Training:
    model: str
    corpus: str  # Under --data.
    flags: Flags
    untimed_steps: int
    timed_steps: int
    twin: str
    twin_flags: Flags
    twin_choices: Choices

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
            records = workload.train(command, steps=timed.stop)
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

    def speed(self, workload: Workload, command: Command) -> float:
        return self.side(workload, command, {}).time()["throughput"]

    def sides(self, data: Path, folder: Path, against: str, other_train: Path | None) -> Sides:
        end = self.untimed_steps + self.timed_steps
        # Audio is loaded ahead, so without further steps the last timed ones would load nothing.
        flags = {**self.flags, "max_steps": end + 2 if self.is_speech else end}
        workload = Workload(self.model, data / self.corpus, flags, folder)
        workload.export()
        about: dict[str, object] = {
            "unit": "audio seconds a second" if self.is_speech else "abstracts a second",
            "parameters": flops.Model(folder / "initial").parameters,
        }
        own_options: Flags = {"shard_model": True} if against in ["unsharded", "fsdp"] else {}
        options: Flags = {}
        choices = self.twin_choices
        if against == "fastest":
            precisions = {"precision": flops.fast_precisions()}
            choices = {**precisions, **choices}
            own_options = fastest(
                precisions, lambda options: self.speed(workload, workload.lockstep(**options))
            )
        if against in ["one_rank", "one_thread"]:
            core = min(os.sched_getaffinity(0))
            other = ["taskset", "-c", str(core), *workload.lockstep(nproc=1)]
            own_options = {"nproc": 1, "threads": RANKS} if against == "one_thread" else {}
        elif against == "build":
            other = [str(other_train), *workload.lockstep()[1:]]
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
            options = fastest(
                choices,
                lambda options: self.speed(workload, workload.twin(twin, {**fixed, **options})),
            )
            other = workload.twin(twin, {**fixed, **options})
        lengths: dict[int, float] = {}
        about |= flops.settings_and_rates(own_options, options)
        ours = self.side(workload, workload.lockstep(**own_options), lengths)
        return Sides(ours, self.side(workload, other, lengths), about)


def conformer(preset: str, corpus: str, seconds: float, untimed: int, timed: int) -> Training:
    choices = {"workers": (0, 1), "compile": ("no", "blocks")}
    flags = {"micro_batch_seconds": seconds}
    return Training(preset, corpus, flags, untimed, timed, "speech_train", {}, choices)


def t5(rl_weight: float, timed: int) -> Training:
    reward = {"rl_weight": rl_weight}
    flags = {"micro_batch_examples": 8, "micro_batch_tokens": 10**6, "max_new_tokens": 48, **reward}
    corpus = "scitldr-a/train.jsonl"
    return Training(
        "google-t5/t5-small", corpus, flags, 1, timed, "t5_train", reward, TRANSFORMERS_CHOICES
    )


def whisper() -> Training:
    """Both sides pad each clip to a window, and neither augments it."""
    flags = {**PLAIN_WHISPER, "language": "ru", "micro_batch_seconds": 30}
    corpus = "asterisk-ru/train.jsonl"
    return Training(
        "openai/whisper-tiny", corpus, flags, 1, 3, "whisper_train", {}, TRANSFORMERS_CHOICES
    )


def wav2vec2() -> Training:
    """Both sides freeze the convolutions. Neither drops layers, masks frames or changes speed."""
    flags = {"layer_drop": 0, "mask_time_prob": 0, "speeds": 1, "micro_batch_seconds": 16}
    model, corpus = "facebook/wav2vec2-base-960h", "librispeech-test/test.jsonl"
    return Training(model, corpus, flags, 1, 2, "wav2vec2_train", {}, TRANSFORMERS_CHOICES)


def lm_lora() -> Training:
    """Both sides adapt every linear layer of the blocks, and compute in fp32."""
    flags = {"lora_rank": 16, "dropout": 0, "micro_batch_examples": 4, "micro_batch_tokens": 10**6}
    model, corpus = "HuggingFaceTB/SmolLM2-135M-Instruct", "scitldr-a/train.jsonl"
    return Training(model, corpus, flags, 1, 2, "lm_train", {}, TRANSFORMERS_CHOICES)


BENCHMARKS = {
    "conformer_tiny": conformer("conformer-tiny", "an4/train.jsonl", 24, 3, 20),
    "conformer_base": conformer("conformer-base", "librispeech-test/test.jsonl", 30, 2, 4),
    "t5_likelihood": t5(rl_weight=0, timed=2),
    "t5_self_critical": t5(rl_weight=0.99, timed=1),
    "wav2vec2_train": wav2vec2(),
    "whisper_train": whisper(),
    "lm_lora": lm_lora(),
}
