"""A transformers checkpoint, read as data: JSON and safetensors only. Its code and its pickles are never opened."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from syco.errors import ModelError
from syco.weights.gguf_files import first_parts

_WHOLE = "model.safetensors"
_INDEX = "model.safetensors.index.json"
# Every file beside the weights that a conversion reads.
SETTINGS_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    _INDEX,
)
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def blocks(self, rows: int) -> Iterator[NDArray[np.float32]]:
        """The tensor, so many rows at a time. safetensors' own reader gives no BF16 without torch."""
        stored_as = np.dtype(_STORED_AS[self.dtype])
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, self.shape[0], rows):
                block = np.empty((min(rows, self.shape[0] - start), *self.shape[1:]), stored_as)
                if file.readinto(block.data) != block.nbytes:
                    raise ModelError(f"{self.path} was cut short while it was being read. Run the command again.")
                if self.dtype == "BF16":
                    # BF16 is the upper half of a float32.
                    yield np.left_shift(block, 16, dtype=np.uint32).view(np.float32)
                else:
                    yield block.astype(np.float32, copy=False)


@dataclass(frozen=True)
class Checkpoint:
    """`locate` gives the path of one of `files`, and downloads it first if need be."""

    label: str
    files: Collection[str]
    locate: Callable[[str], Path]

    def unsupported(self, cause: str) -> ModelError:
        return ModelError(
            f"{self.label} cannot be converted: {cause}. Convert it with llama.cpp's convert_hf_to_gguf.py "
            "(--outtype f16), and give the GGUF file as the source."
        )

    def check_files(self, gguf_prefix: str) -> None:
        """Refuse what is no safetensors checkpoint. `gguf_prefix` makes a source out of a file's name."""
        has_weights = _WHOLE in self.files or _INDEX in self.files
        if not has_weights and (ggufs := first_parts(list(self.files))):
            listed = "".join(f"\n  {gguf_prefix}{name}" for name in ggufs)
            raise ModelError(
                f"{self.label} holds GGUF files, not a checkpoint. Give one of them as the source:{listed}"
            )
        if not has_weights and "adapter_config.json" in self.files:
            raise ModelError(
                f"{self.label} is an adapter. Merge it into its base model, and give the merged checkpoint."
            )
        if "config.json" not in self.files:
            raise ModelError(
                f"{self.label} is not a model: it has no config.json and no GGUF file. "
                "Give the folder or repository that a checkpoint was saved to."
            )
        if not has_weights:
            raise self.unsupported(f"it has no {_WHOLE}, and pickled weights (.bin, .pt) are never loaded")
        if "tokenizer.json" not in self.files:
            raise self.unsupported("it has no tokenizer.json")

    def text(self, name: str) -> str | None:
        if name not in self.files:
            return None
        path = self.locate(name)
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ModelError(f"{path} is not UTF-8 text. Restore the file that was saved with the model.") from None

    def settings(self, name: str) -> dict[str, Any]:
        """A JSON file's object, empty if the checkpoint has no such file."""
        text = self.text(name)
        try:
            found = {} if text is None else json.loads(text)
        except ValueError as error:
            raise ModelError(f"{self.locate(name)} is not JSON ({error}). Download or copy it again.") from None
        if not isinstance(found, dict):
            raise ModelError(f"{self.locate(name)} holds no JSON object. Download or copy it again.")
        return found

    def shards(self) -> list[str]:
        """The files of weights. As in transformers, a whole file goes before an index."""
        if _WHOLE in self.files:
            return [_WHOLE]
        weight_map = self.settings(_INDEX).get("weight_map")
        if not isinstance(weight_map, dict):
            raise ModelError(f"{self.label}: {_INDEX} has no weight_map. Download or copy it again.")
        names = sorted({str(name) for name in weight_map.values()})
        for name in names:
            if name not in self.files:
                raise ModelError(f"{self.label}: {name} is missing, though {_INDEX} lists it. Download or copy it.")
        return names

    def tensors(self) -> dict[str, StoredTensor]:
        found: dict[str, StoredTensor] = {}
        for shard in self.shards():
            for name, tensor in _read_shard(self.locate(shard)).items():
                if name in found:
                    raise ModelError(f"{self.label}: two shards hold {name}. Save the checkpoint to an empty folder.")
                if tensor.dtype not in _STORED_AS:
                    raise self.unsupported(f"{name} is stored as {tensor.dtype}, not as F32, F16 or BF16")
                found[name] = tensor
        return found


def in_folder(folder: Path) -> Checkpoint:
    checkpoint = Checkpoint(str(folder), {path.name for path in folder.iterdir() if path.is_file()}, folder.joinpath)
    checkpoint.check_files(f"{folder}/")
    return checkpoint


def watched_files(checkpoint: Checkpoint) -> set[str]:
    """The names whose arrival, change or loss would change the conversion."""
    return {*SETTINGS_FILES, _WHOLE, *checkpoint.shards()}


def _read_shard(path: Path) -> dict[str, StoredTensor]:
    with path.open("rb") as file:
        try:
            # Opening checks that the header's shapes and offsets cover the file exactly.
            with safe_open(path, framework="numpy"):
                pass
        except SafetensorError as error:
            raise ModelError(
                f"{path} is cut short or damaged ({error}). Delete it, and download or copy it again."
            ) from None
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    return {
        name: StoredTensor(path, start + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"]))
        for name, entry in header.items()
    }
