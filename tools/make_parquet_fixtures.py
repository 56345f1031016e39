"""Writes data/records/testdata/*.parquet with pyarrow. Run it from the root of the checkout."""

import io
import wave
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path("data/records/testdata")


def recording(level: int) -> bytes:
    """A tenth of a second at 1 kHz, in which every sample is level / 32768."""
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 1000, 0, "NONE", ""))
        writer.writeframes(level.to_bytes(2, "little") * 100)
    return file.getvalue()


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    names = ["a.wav", "audio.wav", "audio.wav", None]
    audio = [{"bytes": recording(1024 * (n + 1)), "path": name} for n, name in enumerate(names)]
    speech = pa.table(
        {
            "path": ["/gone/a.wav"] * 4 + ["beside.wav"],
            "audio": [*audio, {"bytes": None, "path": "beside.wav"}],
            "Sentence": pa.array(["one", "два", "three", "four", "five"]).dictionary_encode(),
            "speaker_id": [7, 7, 8, 8, None],
            "tokens": [[1, 2], [], [3], [4], [5]],
        }
    )
    for name, codec in {"plain": "none", "snappy": "snappy", "zstd": "zstd"}.items():
        pq.write_table(
            speech,
            FOLDER / f"speech-{name}.parquet",
            row_group_size=2,
            compression=codec,
            use_dictionary=name != "plain",
        )
    summaries = pa.table(
        {
            "id": [10, 11, 12],
            "document": pa.array([["a.", "b."], ["c."], None], pa.list_(pa.large_string())),
            "summary": [["x", "y"], ["z"], ["w"]],
        }
    )
    pq.write_table(summaries, FOLDER / "summaries.parquet", row_group_size=2)


if __name__ == "__main__":
    main()
