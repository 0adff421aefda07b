"""The local engine's life: find the weights, then load the vocabulary, then the model, each only when needed."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from syco import weights
from syco.engines.base import Engine, Identity, Needs, Sizing
from syco.errors import EngineFaultError, ModelError
from syco.exchange import Reply, Request

if TYPE_CHECKING:
    from syco.engines.local.batch import Batch
    from syco.engines.local.prompts import Prompts
    from syco.engines.local.readouts import Readouts
    from syco.engines.local.session import Session

# For the few architectures that state no limit.
_UNLIMITED_TOKENS = 1 << 30


class LocalEngine(Engine):
    repeatable = True

    _prompts: "Prompts | None" = None
    _readouts: "Readouts | None" = None
    _session: "Session | None" = None
    _batch: "Batch | None" = None

    def at_hand(self) -> bool:
        return weights.at_hand(self.spec.source)

    def identify(self) -> Identity:
        found, template = self._weights, self._chat_template
        details = {name: value for name, value in found.details.items() if name != "chat_template"}
        return Identity({"weights": found.sha256, "chat": template is not None}, found.sha256, template, details)

    def measure(self, request: Request) -> int:
        return len(self.prompts.encode(request))

    def tokens_to_evaluate(self, requests: Sequence[Request]) -> int:
        from syco.engines.local.tree import Stop, count_tokens, prefix_tree

        return count_tokens(prefix_tree({self.prompts.encode(request): Stop() for request in requests}, fork_gain=1))

    def start(self, needs: Needs, stored: Sizing | None = None) -> Sizing:
        from syco.engines.local.session import Session

        self.clear()
        overhead = self.prompts.thinking_overhead if needs.thinking else 0
        if self._session is None:
            found = self._weights
            self._session = Session(self.spec.name, found.path, found.details["size_bytes"], self.progress, stored)
        return self._session.size(needs, needs.prompt_tokens + needs.thinking + overhead + needs.max_tokens, stored)

    def answer(self, requests: Sequence[Request], tick: Callable[[int], None] | None = None) -> list[list[Reply]]:
        from syco.engines.local.batch import Batch
        from syco.engines.local.readouts import Readouts

        if self._session is None:
            raise RuntimeError("start comes before answer")
        self._readouts = self._readouts or Readouts(self.prompts)
        self._batch = self._batch or Batch(self._session, self.prompts, self._readouts)
        try:
            return self._batch.answer(requests, tick)
        except MemoryError as error:
            raise EngineFaultError(f"Memory ran out ({error}).") from error

    def clear(self) -> None:
        self._batch = None

    def reset(self) -> None:
        self.clear()
        if self._session:
            self._session.reload()

    def close(self) -> None:
        if self._session:
            self._session.close()
        if self._prompts:
            self._prompts.vocabulary.close()
        self._prompts = self._readouts = self._session = self._batch = None

    @property
    def prompts(self) -> "Prompts":
        if self._prompts is None:
            from syco.engines.local.llama import Vocabulary
            from syco.engines.local.prompts import Prompts

            limit = self._weights.details.get("context_length") or _UNLIMITED_TOKENS
            self._prompts = Prompts(self.spec.name, Vocabulary(self._weights.path), self._chat_template, limit)
        return self._prompts

    @functools.cached_property
    def _weights(self) -> weights.Weights:
        return weights.fetch(self.spec.source, self.progress)

    @property
    def _chat_template(self) -> str | None:
        template: str | None = self._weights.details.get("chat_template") or None
        if self.spec.chat and template is None:
            raise ModelError(
                f'Model "{self.spec.name}" has chat = true, but {self.spec.source} has no chat template. '
                "Remove that key to ask it in plain text, or use its instruct version."
            )
        return None if self.spec.chat is False else template
