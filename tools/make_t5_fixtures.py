"""Writes the tiny T5 folders in models/summarization/testdata, and what transformers makes of them.

`relu/` is version 1.0 with a spiece.model. `gated/` is version 1.1 as transformers 5 saves it: in
shards, with a tokenizer.json alone.
"""

import argparse
import io
import json
import shutil
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

DEMO = Path("trainer/demo/summaries/train.jsonl")
ODD_TEXT = " The  \uff43ouncil\nwill 天 close ,ok "
SEARCHES: list[dict[str, Any]] = [
    {"max_new_tokens": 48},
    {"max_new_tokens": 48, "min_new_tokens": 32, "no_repeat_ngram_size": 2},
    {"max_new_tokens": 48, "num_beams": 4},
    {"max_new_tokens": 9, "num_beams": 3},
    {"max_new_tokens": 48, "num_beams": 4, "length_penalty": 2.5, "no_repeat_ngram_size": 3},
    {"max_new_tokens": 48, "num_beams": 4, "length_penalty": 2.5, "early_stopping": True},
    {"max_new_tokens": 48, "num_beams": 4, "length_penalty": 2.5, "early_stopping": "never"},
    {"max_new_tokens": 48, "num_beams": 2, "length_penalty": 0.0, "min_new_tokens": 25},
]


def write_tokenizer(folder: Path, texts: list[str]) -> None:
    """With two rules of its own in place of NFKC's table, which takes 240 kB."""
    rules = folder / "rules.tsv"
    rules.write_text("FF43\t63\nA\t20\n")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=90,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        num_threads=1,
        minloglevel=2,
        character_coverage=1.0,
        normalization_rule_tsv=str(rules),
    )
    rules.unlink()
    (folder / "spiece.model").write_bytes(model.getvalue())
    config = {"tokenizer_class": "T5Tokenizer", "extra_ids": 0}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def encode(tokenizer: Any, records: list[dict[str, str]]) -> dict[str, Any]:
    batch = tokenizer([r["document"] for r in records], padding=True, return_tensors="pt")
    labels = tokenizer([r["summary"] for r in records], padding=True, return_tensors="pt").input_ids
    return {**batch, "labels": labels.masked_fill(labels == 0, -100)}


def half_trained(tokenizer: Any, records: list[dict[str, str]], gated: bool) -> Any:
    """Random weights would never write the end token, and finished beams would go untested."""
    config = T5Config(
        vocab_size=96,
        d_model=16,
        d_kv=4,
        d_ff=16,
        num_heads=2,
        num_layers=3 if gated else 2,
        num_decoder_layers=2,
        dropout_rate=0.0,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=20,
        decoder_start_token_id=0,
        feed_forward_proj="gated-gelu" if gated else "relu",
        tie_word_embeddings=not gated,
    )
    model = T5ForConditionalGeneration(config)
    if gated:
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) / 4)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for step in range(600):
        model(**encode(tokenizer, records[step % 150 :: 150])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval()


def write_expected(folder: Path, model: Any, tokenizer: Any, records: list[dict[str, str]]) -> None:
    batch = encode(tokenizer, records)
    real = batch["labels"] >= 0
    logits = model(**batch).logits[real]
    loss = torch.nn.functional.cross_entropy(logits, batch["labels"][real], label_smoothing=0.1)
    loss.backward()
    tensors = {name: p.grad for name, p in model.named_parameters()}
    save_file(
        tensors | {"logits": logits.detach(), "loss": loss.detach()},
        folder / "expected.safetensors",
    )
    sources = {"input_ids": batch["input_ids"], "attention_mask": batch["attention_mask"]}
    searches = [
        {
            "settings": settings,
            "texts": tokenizer.batch_decode(
                model.generate(**sources, **settings), skip_special_tokens=True
            ),
        }
        for settings in SEARCHES
    ]
    tokens = {
        text: tokenizer(text).input_ids
        for text in [ODD_TEXT, records[0]["document"], "will" + " alllo" * 30]
    }
    (folder / "expected.json").write_text(
        json.dumps({"tokens": tokens, "searches": searches}, indent=1) + "\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("models/summarization/testdata"))
    out = parser.parse_args().out
    records = [json.loads(line) for line in DEMO.read_text().splitlines()]
    checked = records[-4:]
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for name in ["relu", "gated"]:
        folder = out / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write_tokenizer(folder, [text for record in records for text in record.values()])
        tokenizer = AutoTokenizer.from_pretrained(folder)
        model = half_trained(tokenizer, records, gated=name == "gated")
        model.save_pretrained(folder, max_shard_size="20KB" if name == "gated" else "1GB")
        if name == "gated":
            tokenizer.save_pretrained(folder)
            (folder / "spiece.model").unlink()
        write_expected(folder, model, tokenizer, checked)
    (out / "corpus.jsonl").write_text("".join(json.dumps(record) + "\n" for record in checked))


if __name__ == "__main__":
    main()
