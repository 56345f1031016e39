"""What the kit needs of a PyTorch twin. The twins import nothing but PyTorch."""

import ctypes
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tools.binaries import Records

Batch = dict[str, Tensor]


class Twin(nn.Module, ABC):
    """A model of one of Lockstep's families, as a skilled user would write it."""

    @abstractmethod
    def __init__(self, tiny: bool, dropout: float) -> None:
        """With random weights. Unless `tiny`, it has the size of a published model."""
        super().__init__()

    @abstractmethod
    def folder_files(self) -> dict[str, Any]:
        """The JSON files of its model folder, by name."""

    @abstractmethod
    def weights(self) -> Mapping[str, Tensor]:
        """Its tensors, under the names that Lockstep reads."""

    @abstractmethod
    def make_examples(self, folder: Path) -> Records:
        """Random records of a corpus. Each also has its `length`, in seconds or tokens."""

    @staticmethod
    @abstractmethod
    def load(examples: Records) -> Batch:
        """Runs in a loader's process."""

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """Returns the loss. Tensors whose names end in `lengths` are on the CPU."""

    @abstractmethod
    def blocks_to_compile(self) -> list[nn.Module]: ...

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, contents in self.folder_files().items():
            (folder / name).write_text(json.dumps(contents))
        write_safetensors(folder / "model.safetensors", self.weights())


def bytes_of(tensor: Tensor) -> bytes:
    dense = tensor.detach().cpu().contiguous()
    return ctypes.string_at(dense.data_ptr(), dense.nbytes)


def write_safetensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    header, end = {}, 0
    for name, tensor in tensors.items():
        start, end = end, end + tensor.nbytes
        header[name] = {"dtype": "F32", "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.writelines(map(bytes_of, tensors.values()))


def group(**children: nn.Module) -> nn.Module:
    """A module that only gives its children the names that they have in a model's file."""
    return nn.ModuleDict(children)


def padded(rows: list[list[int]], padding: int) -> Tensor:
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, padding)
