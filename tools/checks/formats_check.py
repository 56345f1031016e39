"""Writes a corpus in each speech format, and checks that a model has one loss on them all."""

import argparse
import csv
import gzip
import io
import json
import tarfile
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import soundfile

from tools.binaries import read_records, require, run, write_records
from tools.twin.speech_data import SAMPLE_RATE as RATE
from tools.twin.speech_data import read_samples


@dataclass(frozen=True)
class Clip:
    id: str
    text: str
    start: int  # In samples of long.flac, which has all clips in a row.
    stop: int

    @property
    def wav(self) -> str:
        return f"wavs/{self.id}.wav"


def write_audio(manifest: Path, root: Path) -> list[Clip]:
    clips: list[Clip] = []
    for folder in ["wavs", "librispeech/1/2"]:
        (root / folder).mkdir(parents=True)
    with soundfile.SoundFile(root / "long.flac", "w", RATE, 1) as long:
        for index, record in enumerate(read_records(manifest)):
            floats = read_samples(str(manifest.parent / record["audio_filepath"]))
            samples = (floats * 32768).clamp(-32768, 32767).short().numpy()
            start = clips[-1].stop if clips else 0
            clip = Clip(f"1-2-{index:04}", record["text"], start, start + len(samples))
            soundfile.write(root / clip.wav, samples, RATE)
            soundfile.write(root / f"librispeech/1/2/{clip.id}.flac", samples, RATE)
            long.write(samples)
            clips.append(clip)
    (root / "clips").symlink_to("wavs")
    return clips


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.parent.mkdir(exist_ok=True)
    text = "".join(line + "\n" for line in lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def write_table(path: Path, header: str, rows: Iterable[Iterable[object]], mark: str) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=mark).writerows([header.split(), *rows])
    return path


def write_kaldi(folder: Path, clips: list[Clip], audio: str) -> Path:
    """`audio` is an entry of wav.scp, with {} for a clip's file; without that, segments."""
    write_lines(folder / "text", (f"{c.id} {c.text}" for c in clips))
    if "{}" in audio:
        write_lines(folder / "wav.scp", (f"{c.id} {audio.format(c.wav)}" for c in clips))
    else:
        write_lines(folder / "wav.scp", [f"long {audio}"])
        segments = (f"{c.id} long {c.start / RATE} {c.stop / RATE}" for c in clips)
        write_lines(folder / "segments", segments)
    return folder


def write_shards(root: Path, clips: list[Clip]) -> Path:
    half = len(clips) // 2
    for name, part in [("a.tar", clips[:half]), ("b.tar", clips[half:])]:
        with tarfile.open(root / name, "w") as shard:
            for clip in part:
                member = tarfile.TarInfo(f"{clip.id}.txt")
                member.size = len(clip.text.encode())
                shard.addfile(member, io.BytesIO(clip.text.encode()))
                shard.add(root / clip.wav, f"{clip.id}.wav")
    return write_lines(root / "shards.list", ["a.tar", "b.tar"])


def write_lhotse(root: Path, clips: list[Clip]) -> dict[str, Path]:
    recording = {"id": "r", "sources": [{"type": "file", "channels": [0], "source": "long.flac"}]}

    def supervision(clip: Clip, origin: int) -> dict[str, object]:
        times = {"start": (clip.start - origin) / RATE, "duration": (clip.stop - clip.start) / RATE}
        return {"id": clip.id, "recording_id": "r", "channel": 0, "text": clip.text, **times}

    def cut(part: list[Clip]) -> str:
        start, stop = part[0].start, part[-1].stop
        times = {"start": start / RATE, "duration": (stop - start) / RATE}
        fields = {"recording": recording, "supervisions": [supervision(c, start) for c in part]}
        return json.dumps({"id": part[0].id, "channel": 0, "type": "MonoCut", **times, **fields})

    cuts = (cut(clips[first : first + 3]) for first in range(0, len(clips), 3))
    write_records(root / "recordings.jsonl", [recording])
    alone = [supervision(clip, 0) for clip in clips]
    return {
        "Lhotse cuts": write_lines(root / "cuts.jsonl.gz", cuts),
        "Lhotse supervisions": write_records(root / "supervisions.jsonl", alone),
    }


def write_formats(root: Path, clips: list[Clip]) -> dict[str, object]:
    nemo = [{"audio_filepath": c.wav, "text": c.text, "duration": 99} for c in clips]
    wenet = [
        {
            "key": c.id,
            "wav": "long.flac",
            "txt": c.text,
            "start": c.start / RATE,
            "end": c.stop / RATE,
        }
        for c in clips
    ]
    funasr = [{"key": c.id, "source": c.wav, "source_len": 1, "target": c.text} for c in clips]
    halves = (
        write_records(root / "1.jsonl", funasr[:5]),
        write_records(root / "2.jsonl", funasr[5:]),
    )
    speechbrain = {c.id: {"wav": "{data_root}/" + c.wav, "words": c.text} for c in clips}
    rows = [(c.id, "$root/long.flac", c.start, c.stop, c.text) for c in clips]
    voices = [("x", f"{c.id}.wav", c.text) for c in clips]
    write_lines(root / "librispeech/1/2/1-2.trans.txt", (f"{c.id} {c.text}" for c in clips))
    return {
        "NeMo": write_records(root / "nemo.json", nemo),
        "WeNet list": write_records(root / "data.list", wenet),
        "WeNet shards": write_shards(root, clips),
        "FunASR list of manifests": write_lines(root / "funasr.list", ["1.jsonl", "2.jsonl"]),
        "Two corpora": ",".join(map(str, halves)),
        "Kaldi": write_kaldi(root / "kaldi", clips, "../{}"),
        "Kaldi segments": write_kaldi(root / "segments", clips, "../long.flac"),
        "Kaldi commands": write_kaldi(root / "commands", clips, f"cat {root}/{{}} |"),
        "SpeechBrain CSV": write_table(root / "brain.csv", "ID wav start stop wrd", rows, ","),
        "SpeechBrain JSON": write_lines(root / "brain.json", [json.dumps(speechbrain, indent=2)]),
        **write_lhotse(root, clips),
        "LibriSpeech": root / "librispeech",
        "Common Voice": write_table(root / "dev.tsv", "client_id path sentence", voices, "\t"),
        "LJ Speech": write_lines(root / "metadata.csv", (f"{c.id}|?|{c.text}" for c in clips)),
        "Table": write_table(root / "t.csv", "Text Path", [(c.text, c.wav) for c in clips], ";"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a NeMo manifest of mono files")
    parser.add_argument("--model", required=True)
    options = parser.parse_args()
    results = set()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for title, corpus in write_formats(root, write_audio(options.data, root)).items():
            flags = {"model": options.model, "data": corpus, "out": root, "run_commands": True}
            run("eval/evaluate", flags | {"nproc": 1})
            scores = json.loads((root / "scores.json").read_text())
            print(f"{title:26} {scores['examples']} examples, loss {scores['loss']}")
            results.add((scores["examples"], scores["loss"], scores["wer"]))
    require(len(results) == 1, "all formats give one result")


if __name__ == "__main__":
    main()
