#!/usr/bin/env python3
"""Makes the synthetic corpus of spoken commands in trainer/demo/speech.

Needs espeak-ng and opusenc (Debian: espeak-ng, opus-tools). No voice is in both splits.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

ACCENTS = ["en-us", "en-gb", "en-gb-x-rp", "en-us-nyc"]
VOICES = {
    "train": ["m1", "m2", "m4", "m5", "m6", "m7", "f1", "f2", "f3", "f5"],
    "dev": ["m3", "f4"],
}
CLIPS = {"train": 600, "dev": 60}

NUMBERS = "one|two|three|four|five|six|seven|eight|nine"
# A command takes one word from each group.
COMMANDS = [
    ["turn", "on|off", "the", "kitchen|garden|bedroom", "light|fan|radio"],
    ["open|close", "the", "door|window"],
    ["go", "left|right|forward|back", NUMBERS, "steps"],
    ["dial", NUMBERS, NUMBERS, NUMBERS],
    ["play|stop", "the", "music|radio|timer"],
    ["set", "volume|timer", "to", NUMBERS],
]


def speak(text: str, voice: str, rng: random.Random, path: Path) -> None:
    style = ["-v", f"{rng.choice(ACCENTS)}+{voice}"]
    style += ["-s", str(rng.randint(150, 200)), "-p", str(rng.randint(35, 65))]
    with tempfile.NamedTemporaryFile(suffix=".wav") as wave:
        subprocess.run(["espeak-ng", *style, "-w", wave.name, text], check=True)
        # A fixed serial number makes the file repeatable.
        encoding = ["--bitrate", "12", "--padding", "0", "--serial", "1"]
        subprocess.run(["opusenc", "--quiet", *encoding, wave.name, str(path)], check=True)


def make_split(folder: Path, split: str) -> None:
    rng = random.Random(split)
    (folder / split).mkdir(parents=True, exist_ok=True)
    with (folder / f"{split}.jsonl").open("w") as manifest:
        for number in range(CLIPS[split]):
            text = " ".join(rng.choice(group.split("|")) for group in rng.choice(COMMANDS))
            voice = VOICES[split][number % len(VOICES[split])]
            audio = f"{split}/{number:03}.opus"
            speak(text, voice, rng, folder / audio)
            record = {"id": f"{split}-{number:03}", "audio_filepath": audio, "text": text}
            print(json.dumps({**record, "speaker": voice}), file=manifest)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    for name in CLIPS:
        make_split(arguments.folder, name)
