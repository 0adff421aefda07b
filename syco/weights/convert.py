"""Writes a checkpoint as an F16 GGUF. The same checkpoint gives the same bytes, whatever its name or its shards."""

import hashlib
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGUF_DEFAULT_ALIGNMENT, GGUFWriter, LlamaFileType
from numpy.typing import NDArray

from syco.errors import ModelError
from syco.progress import Progress
from syco.weights.architectures import OUTPUT, Network, Tensor, read_network
from syco.weights.checkpoint import Checkpoint, StoredTensor
from syco.weights.probe import check_vocabulary
from syco.weights.vocabulary import Vocabulary, read_vocabulary

# Small enough to stay in the processor's cache between the steps.
_BLOCK_NUMBERS = 1 << 18


def convert(checkpoint: Checkpoint, path: Path, progress: Progress) -> str:
    """Write the GGUF at `path` and return its SHA-256. All that can be refused without the weights is refused first."""
    try:
        network = read_network(checkpoint)
        vocabulary = read_vocabulary(checkpoint, network.vocabulary_size)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise checkpoint.unsupported(
            f"its JSON files are not laid out as transformers saves them ({error!r})"
        ) from None
    _write_header(_start(path, network, vocabulary))
    known_ends = check_vocabulary(checkpoint, vocabulary, path)

    writer = _start(path, network, vocabulary)
    # llama.cpp knows most ends of turn by their text. For others, a GGUF has two places beside the EOS.
    other_ends = [id_ for id_ in vocabulary.ends if id_ not in known_ends]
    places = [writer.add_eot_token_id, writer.add_eom_token_id]
    if len(other_ends) > len(places):
        raise checkpoint.unsupported("it has more tokens that end a turn than a GGUF can name")
    for add, id_ in zip(places, other_ends, strict=False):
        add(id_)

    stored = checkpoint.tensors()
    tensors = network.tensors(stores_output=OUTPUT in stored)
    _check_tensors(checkpoint, tensors, stored)
    contents = [(t.name, t.shape, _converted(t, stored[t.origin])) for t in tensors]
    if network.rope_divisors is not None:
        contents.append(("rope_freqs.weight", network.rope_divisors.shape, iter([network.rope_divisors])))
    total = 0
    for name, shape, _ in contents:
        size = math.prod(shape) * _dtype(shape).itemsize
        writer.add_tensor_info(name, shape, _dtype(shape), size)
        total += size
    _check_room(checkpoint, path.parent, total)
    _write_header(writer)
    return _append(path, [blocks for _, _, blocks in contents], progress, f"Converting {checkpoint.label}", total)


def _start(path: Path, network: Network, vocabulary: Vocabulary) -> GGUFWriter:
    writer = GGUFWriter(path, network.architecture)
    writer.add_file_type(LlamaFileType.MOSTLY_F16)
    network.write(writer)
    vocabulary.write(writer)
    return writer


def _write_header(writer: GGUFWriter) -> None:
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()


def _dtype(shape: tuple[int, ...]) -> np.dtype[Any]:
    """llama.cpp wants norms and biases in float32."""
    return np.dtype(np.float16 if len(shape) > 1 else np.float32)


def _check_tensors(checkpoint: Checkpoint, tensors: list[Tensor], stored: dict[str, StoredTensor]) -> None:
    for tensor in tensors:
        if tensor.origin not in stored:
            raise checkpoint.unsupported(f"it has no tensor {tensor.origin}")
        if (shape := stored[tensor.origin].shape) != tensor.shape:
            raise checkpoint.unsupported(
                f"{tensor.origin} has the shape {shape}, where config.json implies {tensor.shape}"
            )
    for name in sorted(stored.keys() - {tensor.origin for tensor in tensors}):
        # Older checkpoints store the rotary frequencies, which transformers ignores too.
        if not name.endswith("rotary_emb.inv_freq"):
            raise checkpoint.unsupported(f"its tensor {name} has no place in this architecture")


def _check_room(checkpoint: Checkpoint, folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise ModelError(
            f"Converting {checkpoint.label} needs {needed / 1e9:.2f} GB in {folder}, and {free / 1e9:.2f} GB are free. "
            "Make room, or set SYCO_CACHE to a folder on another disk."
        )


def _converted(tensor: Tensor, stored: StoredTensor) -> Iterator[NDArray[Any]]:
    head_size = tensor.interleaved_head_size
    for block in stored.blocks(head_size or max(1, _BLOCK_NUMBERS // math.prod(tensor.shape[1:]))):
        dtype = _dtype(tensor.shape)
        # Written so that NaN fails too.
        if not np.abs(block).max() <= np.finfo(dtype).max:
            raise ModelError(
                f"{stored.path}: {tensor.origin} holds NaN, or a number too large for F16. If the checkpoint is sound, "
                "convert it with llama.cpp's convert_hf_to_gguf.py (--outtype bf16), and give that GGUF as the source."
            )
        if head_size:
            block = block.reshape(2, head_size // 2, -1).swapaxes(0, 1)
        yield block.astype(dtype, order="C")


def _append(path: Path, tensors: list[Iterator[NDArray[Any]]], progress: Progress, label: str, total: int) -> str:
    """Add the tensors' data to the header at `path`, hashing on the way to save a second pass."""
    with path.open("r+b") as file, progress.meter(label, total, "B") as meter:
        digest = hashlib.sha256(file.read())

        def write(content: bytes | memoryview) -> None:
            file.write(content)
            digest.update(content)

        def align() -> None:
            write(bytes(-file.tell() % GGUF_DEFAULT_ALIGNMENT))

        align()
        for blocks in tensors:
            for block in blocks:
                write(block.data)
                meter.advance(block.nbytes)
            align()
        file.flush()
        os.fsync(file.fileno())
    return digest.hexdigest()
