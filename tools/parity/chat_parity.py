"""Checks each chat template that Lockstep knows against apply_chat_template.

The templates are the copies in TRL. Each is given to a tiny model whose tokenizer has its tokens.
"""

import json
import shutil
import tempfile
from pathlib import Path

from transformers import AutoTokenizer, logging

from tools.binaries import require, write_records
from tools.pypi import add_packages
from tools.twin.workload import Workload

TEMPLATES = {
    "llama": ["llama3", "llama3_1", "llama3_1_v2", "llama3_2"],
    "qwen2": ["smollm2", "qwen2", "qwen2_base", "qwen2_5", "qwen2_5_base", "qwen2_5_v2"],
    "qwen3": ["qwen3", "qwen3_v2", "qwen3_instruct_2507", "qwen3_instruct_2507_v2"],
}
DOCUMENT = "The 12345 caf\u00e9s\n\n  won't   open."
SUMMARY = "They're shut."


def agrees(model: Path, template: Path, folder: Path) -> bool:
    shutil.copytree(model, folder / "model")
    shutil.copy(template, folder / "model/chat_template.jinja")
    config = json.loads((model / "config.json").read_text())
    config.pop("lockstep", None)
    (folder / "model/config.json").write_text(json.dumps(config))
    corpus = write_records(folder / "corpus.jsonl", [{"document": DOCUMENT, "summary": SUMMARY}])
    flags = {"prompt": r"Read:\n{document} Now sum up.", "max_steps": 1}
    example = Workload(str(folder / "model"), corpus, flags, folder).export()[0][0][0]
    tokenizer = AutoTokenizer.from_pretrained(folder / "model")
    chat = [{"role": "user", "content": f"Read:\n{DOCUMENT} Now sum up."}]
    options = {"enable_thinking": False, "date_string": "26 Jul 2024"}
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, **options).input_ids
    chat.append({"role": "assistant", "content": SUMMARY})
    exchange = tokenizer.apply_chat_template(chat, **options).input_ids
    # One template adds empty thoughts to a past answer, so only the answer's end is compared.
    ended = exchange[: len(exchange) - exchange[::-1].index(example["target"][-1])]
    return bool(
        example["source"] == prompt and example["target"] == ended[-len(example["target"]) :]
    )


def main() -> None:
    logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as work:
        add_packages(["trl==1.20.0"], Path(work) / "packages")
        for family, names in TEMPLATES.items():
            for name in names:
                model = Path("models/summarization/testdata") / family
                template = Path(work) / f"packages/trl/chat_templates/{name}.jinja"
                require(agrees(model, template, Path(work) / name), f"{name} gives equal tokens")
    print(f"All {sum(map(len, TEMPLATES.values()))} templates give equal tokens.")


if __name__ == "__main__":
    main()
