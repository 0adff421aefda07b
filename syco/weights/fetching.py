"""The slow way to a source's weights: download, convert, hash, and remember."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from syco.errors import ModelError
from syco.progress import Progress
from syco.weights import cache
from syco.weights.cache import Stamps, Weights
from syco.weights.checkpoint import Checkpoint, in_folder, watched_files
from syco.weights.gguf_files import describe, find_parts, first_parts, hash_parts, part_names
from syco.weights.sources import HubSource


def fetch_afresh(place: Path | HubSource, progress: Progress) -> Weights:
    try:
        if isinstance(place, HubSource):
            return _from_hub(place, progress)
        if place.is_dir():
            checkpoint = in_folder(place)
            stamps = cache.take_stamps(place / name for name in watched_files(checkpoint))
            return _converted(str(place), place.name, checkpoint, stamps, None, progress)
        if place.is_file():
            return _from_gguf(str(place), place, None, progress)
    except OSError as error:
        raise ModelError(f"{error.filename or place} cannot be read: {error.strerror or error}.") from None
    raise ModelError(f"{place}: there is no such file or folder. Give the path of a GGUF file or a checkpoint folder.")


def _from_gguf(key: str, path: Path, revision: str | None, progress: Progress) -> Weights:
    parts = find_parts(path)
    stamps = cache.take_stamps(parts)
    details = describe(parts, revision)
    weights = Weights(parts[0], hash_parts(parts, progress), details)
    _check_unchanged(str(path), stamps)
    cache.remember(key, weights, stamps)
    return weights


def _from_hub(source: HubSource, progress: Progress) -> Weights:
    from syco.weights.hub import find_snapshot

    if source.file and not source.file.lower().endswith(".gguf"):
        raise ModelError(
            f'{source}: only a .gguf file can follow the colon. For a revision, write "{source.repository}@REVISION".'
        )
    # A branch can move. Staying with the commit first fetched lets a study resume on the weights it began with.
    snapshot = find_snapshot(source, cache.recall_revision(str(source)) or source.revision)
    repository = replace(source, file=None)
    if source.file:
        if source.file not in snapshot.files:
            listed = "".join(f"\n  {repository}:{name}" for name in first_parts(snapshot.files))
            advice = f"Its GGUF files are:{listed}" if listed else "It has no GGUF. For a checkpoint, name no file."
            raise ModelError(f"{repository} has no file {source.file}. {advice}")
        paths = {name: snapshot.download(name, progress) for name in part_names(source.file) if name in snapshot.files}
        return _from_gguf(str(source), paths[source.file], snapshot.commit, progress)

    checkpoint = Checkpoint(str(source), snapshot.files, lambda name: snapshot.download(name, progress))
    checkpoint.check_files(f"{repository}:")
    key = str(replace(source, revision=snapshot.commit))
    weights = _converted(key, source.repository.partition("/")[2], checkpoint, {}, snapshot.commit, progress)
    cache.remember(str(source), weights, cache.take_stamps([weights.path]))
    return weights


def _converted(
    key: str, name: str, checkpoint: Checkpoint, stamps: Stamps, revision: str | None, progress: Progress
) -> Weights:
    """Each key has a folder with one GGUF. That file is named after its hash, so a path never changes its meaning."""
    from syco.weights.convert import convert

    name = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:80]
    folder = cache.cache_folder() / "models" / f"{name}-{cache.short_name(key)}"
    draft = folder / f"{uuid.uuid4().hex}.partial"
    try:
        with _only_converter(folder, checkpoint.label, progress):
            if known := cache.recall(key):
                return known
            _remove(folder, "*.partial")
            progress.note(f"Preparing {checkpoint.label} as an F16 GGUF in {folder.parent}. This is done once.")
            try:
                sha256 = convert(checkpoint, draft, progress)
                _check_unchanged(checkpoint.label, stamps)
                path = draft.replace(folder / f"{name}-F16-{sha256[:12]}.gguf")
            finally:
                draft.unlink(missing_ok=True)
            _remove(folder, "*.gguf", but=path)
            weights = Weights(path, sha256, describe([path], revision))
            cache.remember(key, weights, stamps | cache.take_stamps([path]))
            return weights
    except OSError as error:
        if error.filename in stamps:
            raise
        raise ModelError(
            f"The conversion of {checkpoint.label} cannot be written in {cache.cache_folder()}: "
            f"{error.strerror or error}. Make room, or set SYCO_CACHE to another folder."
        ) from None


@contextmanager
def _only_converter(folder: Path, label: str, progress: Progress) -> Iterator[None]:
    """The system frees this lock when its holder dies, so a killed conversion blocks nobody."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.note(f"Waiting for another process that is converting {label}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _remove(folder: Path, pattern: str, but: Path | None = None) -> None:
    for path in folder.glob(pattern):
        if path != but:
            path.unlink(missing_ok=True)


def _check_unchanged(label: str, stamps: Stamps) -> None:
    if not cache.unchanged(stamps):
        raise ModelError(
            f"{label} changed while it was being read. Wait until it is written, and run the command again."
        )
