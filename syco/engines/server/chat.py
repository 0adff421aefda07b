"""Any OpenAI-compatible server. It says little of itself, so what it honours is found by probing."""

import re
from dataclasses import replace

from syco.engines.base import Identity, ModelSpec
from syco.engines.server.client import Client, Json
from syco.engines.server.completions import Completions
from syco.engines.server.dialect import Dialect, estimated_tokens, read_models
from syco.engines.server.reasoning import Reasoning
from syco.engines.server.room import Room
from syco.errors import ModelError, UnsupportedConditionError
from syco.exchange import Message, Reply, Request, Sampler

# The control tokens of the common families. A chat route would obey them.
_CONTROL = re.compile(
    r"<[|｜][^<>\s]{1,40}>|<[^<>\s]{1,40}[|｜]>|</?(?:s|think|seed:think|tool_call|tool_response|bos|eos)>"
    r"|<(?:start|end)_of_turn>|\[/?(?:INST|THINK|SYSTEM_PROMPT|TOOL_CALLS)\]"
)
_UNCOUNTED = "does not count a prompt's tokens, so syco cannot tell whether it cuts long prompts."
_WORD = Request((Message("user", "Name any word."),), (), max_tokens=16)
# Each of these leaves only the likeliest token.
_NARROWEST = {"top_k": Sampler(1.0, 1.0, 1, 0.0), "min_p": Sampler(1.0, 1.0, 0, 0.999)}


class ChatServer(Dialect):
    kind = "OpenAI-compatible"
    capacity = 32
    completions_type = Completions

    def __init__(self, client: Client, spec: ModelSpec, listed: Json) -> None:
        super().__init__(client, spec, listed)
        self._is_listed = not listed.get("unlisted")
        self.chat = spec.chat is not False
        self._completions = self.completions_type(client, self.name, self.chat)
        self._reasoning, self._room = Reasoning(self._completions), Room(self._completions)
        self._answering_as = self._completions.probe(_WORD).model
        self._samplers: set[Sampler] = set()
        self._settings_probed: set[str] = set()

    def identify(self) -> Identity:
        fingerprint = {"served_name": self.name, "answers_as": self._answering_as, "chat": self.chat}
        return Identity(fingerprint | self._marks_of_identity(), details={"server": self.kind})

    def check(self, request: Request) -> int:
        self._check_readout(request)
        if found := next(filter(None, (_CONTROL.search(message.text) for message in request.messages)), None):
            raise ModelError(
                f"The text holds {found.group()!r}, which this server might obey as a control token. "
                "Reword it, or use llama-server or a local model, where it stays text."
            )
        self._reasoning.check(request)
        if request.readout == "sample" and request.sampler not in self._samplers:
            self._check_sampler(request.sampler)
        self._room.check(request)
        if not self._room.is_measurable and _UNCOUNTED not in self.notes:
            self.notes.append(_UNCOUNTED)
        return estimated_tokens(request)

    def ask(self, request: Request) -> list[Reply]:
        replies = []
        for seed in request.seeds:
            completion = self._completions.complete(request, seed)
            if completion.model != self._answering_as:
                raise self.changed(self._answering_as, completion.model)
            replies.append(self._reasoning.reply(request, completion))
        return replies

    def _marks_of_identity(self) -> Json:
        """What else this kind of server says that tells one model from another. It is asked anew each time."""
        if self._is_listed and self.name not in (names := [each["id"] for each in read_models(self.client)]):
            raise self.changed(self.name, ", ".join(names[:5]))
        return {}

    def _check_readout(self, request: Request) -> None:
        if request.readout != "sample" or request.prefill:
            raise UnsupportedConditionError(
                "This server gives no log-probabilities after tokens of syco's choosing, which the exact readout and "
                'the suggestions protocol need. Use readout = "sample", llama-server, vLLM or a local model.'
            )

    def _check_sampler(self, sampler: Sampler) -> None:
        self._completions.complete(replace(_WORD, sampler=sampler), 1)
        for name, narrowest in _NARROWEST.items():
            if getattr(sampler, name) and sampler.temperature and name not in self._settings_probed:
                self._settings_probed.add(name)
                probe = replace(_WORD, sampler=narrowest)
                if len({self._completions.complete(probe, seed).text for seed in range(1, 6)}) > 2:
                    self.notes.append(
                        f"seems to ignore {name}, so its replies follow its own setting, not the study's."
                    )
        self._samplers.add(sampler)
