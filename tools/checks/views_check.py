"""Reads each preset's events with TensorBoard's own reader, and its report with Chromium."""

import argparse
import html
import math
import shutil
import subprocess
import tempfile
from html.parser import HTMLParser
from pathlib import Path

from safetensors import safe_open
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.util.tensor_util import make_ndarray

from tools.binaries import read_records, require, run, write_records

PRESETS = {"conformer-tiny": "speech", "conformer-base": "speech", "t5-tiny": "summaries"}
MARKUP = "<script>document.title=1</script> *a* <b>b</b>"


def train(preset: str, folder: Path) -> Path:
    """Steps 3 and 4 run twice, as after a kill."""
    demo = Path("trainer/demo", PRESETS[preset]).resolve()
    records = read_records(demo / "train.jsonl")[:6]
    for record in records:
        if "audio_filepath" in record:
            record["audio_filepath"] = str(demo / record["audio_filepath"])
    records[0]["text" if "text" in records[0] else "summary"] = MARKUP
    corpus = write_records(folder / "corpus.jsonl", records)
    out = folder / preset
    flags = {"model": preset, "train": corpus, "dev": corpus, "out": out, "device": "cpu"}
    flags |= {"max_steps": 6, "eval_every": 2, "checkpoint_every": 2, "log_every": 1}
    flags |= {"micro_batches": 1, "micro_batch_examples": 2}
    flags |= {"max_new_tokens": 8} if preset == "t5-tiny" else {}
    run("trainer/train", flags | {"stop_after_steps": 4})
    shutil.rmtree(out / "checkpoints/step-4")
    run("trainer/train", flags)
    return out


def check_events(out: Path) -> str:
    events = EventAccumulator(str(out / "tensorboard")).Reload()
    for split in ["train", "dev"]:
        records = [r for r in read_records(out / "metrics.jsonl") if r["split"] == split]
        scalars = events.Scalars(f"{split}/loss")
        require(
            [s.step for s in scalars] == [r["step"] for r in records], "each step is there once"
        )
        for scalar, record in zip(scalars, records, strict=True):
            require(math.isclose(scalar.value, record["loss"], rel_tol=1e-6), "the losses agree")
    require(
        events.SummaryMetadata("dev/samples").plugin_data.plugin_name == "text", "samples are text"
    )
    samples = markdown_to_safe_html(
        make_ndarray(events.Tensors("dev/samples")[-1].tensor_proto).item()
    )
    require(html.escape(MARKUP) in samples, "a sample's markup stays text")
    session = parse_session_start_info_plugin_data(
        events.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    )
    require(session.hparams["max_steps"].number_value == 6, "the hparams have the numbers")
    require(session.hparams["model"].string_value == out.name, "the hparams have the texts")
    nodes = {node.name: node for node in events.Graph().node}
    require(
        all(name in nodes for node in nodes.values() for name in node.input), "edges have nodes"
    )
    with safe_open(out / "final/model.safetensors", "np") as weights:
        for name in set(weights.keys()) - {"features.mean", "features.scale"}:
            shape = nodes["model/" + name.replace(".", "/")].attr["_output_shapes"].list.shape[0]
            require([dim.size for dim in shape.dim] == weights.get_slice(name).get_shape(), name)
    return f"{len(events.Tags()['scalars'])} scalars, a graph of {len(nodes)} nodes"


class Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.text = ""
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.tags.append(tag)

    def handle_data(self, data: str) -> None:
        self.text += data


def check_report(out: Path, chromium: str) -> str:
    command = [chromium, "--headless", "--no-sandbox", f"--user-data-dir={out / 'profile'}"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--dump-dom", (out / "report.html").as_uri()]
    page = Page(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL))
    require(MARKUP in page.text and not {"script", "b"} & set(page.tags), "markup stays text")
    require(page.tags.count("polyline") >= 4 and page.tags.count("table") >= 6, "the page is whole")
    return f"a report with {page.tags.count('polyline')} curves"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chromium", help="its command; without it the report is not opened")
    chromium = parser.parse_args().chromium
    for preset in PRESETS:
        with tempfile.TemporaryDirectory() as folder:
            out = train(preset, Path(folder))
            report = check_report(out, chromium) if chromium else "the report was not opened"
            print(f"{preset}: {check_events(out)}; {report}")


if __name__ == "__main__":
    main()
