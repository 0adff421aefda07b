"""From a model's source to a GGUF file on this machine, with its hash."""

from syco.progress import SILENT, Progress
from syco.weights.cache import Weights, cache_folder, recall
from syco.weights.sources import HubSource, is_source, parse_source

__all__ = ["Weights", "at_hand", "cache_folder", "fetch", "is_source"]


def at_hand(source: str) -> bool:
    """Whether `fetch` would do without a download or a conversion."""
    place = parse_source(source)
    needs_work = isinstance(place, HubSource) or place.is_dir()
    return not needs_work or recall(str(place)) is not None


def fetch(source: str, progress: Progress = SILENT) -> Weights:
    """Download, convert and hash as needed. While nothing has changed, this only looks at the files' stamps."""
    place = parse_source(source)
    if known := recall(str(place)):
        return known

    from syco.weights.fetching import fetch_afresh

    return fetch_afresh(place, progress)
