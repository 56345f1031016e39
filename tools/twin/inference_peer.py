"""Summarizes or transcribes with a peer. Prints the texts, and the seconds without loading."""

import argparse
import importlib
import itertools
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCTC, AutoProcessor, AutoTokenizer, logging

from tools.binaries import Records, read_records
from tools.pypi import CTRANSLATE2, add_packages
from tools.twin.speech_data import SAMPLE_RATE, read_samples
from tools.twin.workload import RANKS

# A loaded model, which maps records to their texts.
Writer = Callable[[Records], list[str]]
COMPUTE_TYPES = {"fp32": "float32", "bf16": "bfloat16", "int8": "int8"}


def converted(options: argparse.Namespace, *side_files: str) -> str:
    """The first call converts the model for CTranslate2."""
    add_packages(CTRANSLATE2, options.folder / "packages")
    folder = options.folder / "converted"
    if not folder.exists():
        converters = importlib.import_module("ctranslate2.converters")
        converters.TransformersConverter(options.model, copy_files=side_files).convert(str(folder))
    return str(folder)


def engine(options: argparse.Namespace) -> dict[str, object]:
    return {
        "compute_type": COMPUTE_TYPES[options.precision],
        "inter_threads": RANKS // options.threads,
        "intra_threads": options.threads,
    }


def summarizer(options: argparse.Namespace) -> Writer:
    folder = converted(options)
    model = importlib.import_module("ctranslate2").Translator(folder, **engine(options))
    tokenizer = AutoTokenizer.from_pretrained(options.model)

    def write(records: Records) -> list[str]:
        texts = [options.prefix + record["document"] for record in records]
        ids = tokenizer(texts, truncation=True, max_length=512).input_ids
        results = model.translate_batch(
            [tokenizer.convert_ids_to_tokens(each) for each in ids],
            beam_size=options.num_beams,
            max_batch_size=options.batch,
            max_decoding_length=options.max_new_tokens,
            no_repeat_ngram_size=options.no_repeat_ngram_size,
        )
        best = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return list(tokenizer.batch_decode(best, skip_special_tokens=True))

    return write


def whisper(options: argparse.Namespace) -> Writer:
    folder = converted(options, "tokenizer.json", "preprocessor_config.json")
    library = importlib.import_module("faster_whisper")
    workers = RANKS // options.threads
    model = library.WhisperModel(
        folder,
        compute_type=COMPUTE_TYPES[options.precision],
        cpu_threads=options.threads,
        num_workers=workers,
    )

    def segments(samples: Any, **more: object) -> Any:
        search = {"language": "en", "beam_size": options.num_beams, "batch_size": options.batch}
        return library.BatchedInferencePipeline(model).transcribe(samples, **search, **more)[0]

    def write_share(records: Records) -> list[str]:
        """The pipeline batches the parts of one recording, so the clips are joined into one."""
        clips = [read_samples(record["audio_filepath"]) for record in records]
        ends = [0.0, *itertools.accumulate(len(clip) / SAMPLE_RATE for clip in clips)]
        spans = [{"start": start, "end": end} for start, end in itertools.pairwise(ends)]
        return [part.text for part in segments(torch.cat(clips).numpy(), clip_timestamps=spans)]

    def write(records: Records) -> list[str]:
        if len(records) == 1:
            samples = read_samples(records[0]["audio_filepath"]).numpy()
            return ["".join(part.text for part in segments(samples))]
        with ThreadPoolExecutor(workers) as pool:
            shares = itertools.batched(records, -(-len(records) // workers))
            return [text for share in pool.map(write_share, shares) for text in share]

    return write


def wav2vec2(options: argparse.Namespace) -> Writer:
    """It takes one clip at a time, since padding changes this model's answers."""
    processor = AutoProcessor.from_pretrained(options.model)
    model = AutoModelForCTC.from_pretrained(options.model)
    if options.precision == "int8":
        model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    dtype = torch.bfloat16 if options.precision == "bf16" else torch.float32
    model.to(dtype)

    def write_one(record: dict[str, Any]) -> str:
        samples = read_samples(record["audio_filepath"]).numpy()
        inputs = processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_values
        with torch.inference_mode():
            return str(processor.decode(model(inputs.to(dtype)).logits[0].argmax(-1)))

    def write(records: Records) -> list[str]:
        with ThreadPoolExecutor(
            RANKS // options.threads, initializer=torch.set_num_threads, initargs=(options.threads,)
        ) as pool:
            return list(pool.map(write_one, records))

    return write


WRITERS = {"summarizer": summarizer, "whisper": whisper, "wav2vec2": wav2vec2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=WRITERS, required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--folder", type=Path, required=True, help="it has corpus.jsonl")
    parser.add_argument("--precision", choices=COMPUTE_TYPES, required=True)
    parser.add_argument("--threads", type=int, required=True, help="of each worker")
    parser.add_argument("--prefix", default="")
    for name in ["batch", "num_beams", "max_new_tokens", "no_repeat_ngram_size"]:
        parser.add_argument(f"--{name}", type=int)
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    write = WRITERS[options.kind](options)
    records = read_records(options.folder / "corpus.jsonl")
    start = time.perf_counter()
    texts = write(records)
    print(json.dumps({"seconds": time.perf_counter() - start, "texts": texts}))


if __name__ == "__main__":
    main()
