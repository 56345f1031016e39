"""Writes the tiny wav2vec 2.0 folders in models/asr/testdata, with random weights.

`group/` is the base variant with a CTC layer whose blank is its last token, as most fine-tuned
models have it. `layer/` is the large variant, as pretraining leaves it.
"""

import argparse
import json
import string
from pathlib import Path
from typing import Any

import torch
from transformers import (
    Wav2Vec2Config,
    Wav2Vec2CTCTokenizer,
    Wav2Vec2FeatureExtractor,
    Wav2Vec2ForCTC,
    Wav2Vec2ForPreTraining,
    Wav2Vec2Processor,
)

TOKENS = ["|", "'", *string.ascii_uppercase, "[UNK]", "[PAD]"]


def write_model(kind: Any, folder: Path, **settings: Any) -> None:
    config = Wav2Vec2Config(
        conv_dim=[8] * 7,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=24,
        num_conv_pos_embedding_groups=2,
        num_codevectors_per_group=4,
        codevector_dim=4,
        proj_codevector_dim=4,
        mask_time_length=3,
        **settings,
    )
    model = kind(config)
    # Biases of 0 and norms of 1 would hide mistakes.
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("models/asr/testdata"))
    out = parser.parse_args().out
    torch.manual_seed(0)
    size = len(TOKENS)
    group = {"vocab_size": size, "pad_token_id": size - 1, "num_conv_pos_embeddings": 8}
    write_model(Wav2Vec2ForCTC, out / "group", **group)
    vocabulary = out / "group/vocab.json"
    vocabulary.write_text(json.dumps({token: index for index, token in enumerate(TOKENS)}))
    tokenizer = Wav2Vec2CTCTokenizer(str(vocabulary), unk_token="[UNK]", pad_token="[PAD]")
    Wav2Vec2Processor(Wav2Vec2FeatureExtractor(), tokenizer).save_pretrained(out / "group")
    layer = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
    write_model(Wav2Vec2ForPreTraining, out / "layer", num_conv_pos_embeddings=7, **layer)
    Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(out / "layer")


if __name__ == "__main__":
    main()
