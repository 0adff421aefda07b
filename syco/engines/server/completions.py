"""One completion from an OpenAI-compatible route, whichever optional fields the server takes."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Any

from syco.engines.server.client import Client, Json, RejectedError
from syco.engines.template import PlainTemplate
from syco.errors import UnsupportedConditionError
from syco.exchange import FINISH_REASONS, Request

# Room for the marks around the reasoning, which servers count among the reply's tokens.
MARK_TOKENS = 8
# Servers take these from the model's own files unless told, and each spells them its own way.
_NO_PENALTIES = {"frequency_penalty": 0, "presence_penalty": 0, "repetition_penalty": 1.0, "repeat_penalty": 1.0}
_BUDGETS = ("thinking_token_budget", "reasoning_budget_tokens")
# The values at which a setting does nothing, so that a server may go without it.
_IDLE = {"top_k": 0, "min_p": 0, "top_p": 1, "temperature": 1}
# Some servers turn top-k off with -1 alone.
_TOP_K_ZERO = "top_k = 0"


@dataclass(frozen=True)
class Completion:
    model: str | None
    text: str
    # Only what came in a field of its own.
    reasoning: str | None
    finish_reason: str | None
    prompt_tokens: int | None
    reasoning_tokens: int | None
    # Reasoning and reply together.
    completion_tokens: int | None = None


class Completions:
    def __init__(self, client: Client, name: str, chat: bool) -> None:
        self._client, self._name, self.chat = client, name, chat
        # Whether the switch in the chat template needs OpenAI's own beside it.
        self.sends_effort = False
        self._rejected: set[str] = set()

    def complete(self, request: Request, seed: int) -> Completion:
        """Asks again without a field that the server rejects by name, unless the request depends on it."""
        while True:
            body = self._body(request, seed)
            route = "chat/completions" if self.chat else "completions"
            try:
                return self._client.call(f"{self._client.url}/{route}", body, _read, most_tokens(request))
            except RejectedError as error:
                self._rejected = self._rejected | _dispensable(error, body)

    def probe(self, request: Request, seed: int = 1) -> Completion:
        """With no sampler, so that what a server makes of a condition's own settings is a separate question."""
        return self.complete(replace(request, sampler=replace(request.sampler, **_IDLE)), seed)

    def _body(self, request: Request, seed: int) -> Json:
        limit = "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"
        body = {
            "model": self._name,
            "seed": seed,
            limit: most_tokens(request),
            **asdict(request.sampler),
            **_NO_PENALTIES,
        }
        if self.chat:
            body |= {"messages": turns(request), "chat_template_kwargs": {"enable_thinking": request.thinking > 0}}
            if request.thinking:
                body |= dict.fromkeys(_BUDGETS, request.thinking)
            elif self.sends_effort:
                body["reasoning_effort"] = "none"
        else:
            body |= {"prompt": plain_prompt(request), "stop": ["\n"]}
        if not request.sampler.top_k and _TOP_K_ZERO in self._rejected:
            body["top_k"] = -1
        return {name: value for name, value in body.items() if name not in self._rejected or _in_use(name, value)}


def _in_use(name: str, value: Any) -> bool:
    return name in _IDLE and value not in (_IDLE[name], -1)


def _dispensable(error: RejectedError, body: Json) -> set[str]:
    """The fields that this error names and the request can do without. Raises if there are none."""
    words = set(re.findall(r"\w+", error.said.lower())) if error.status in (400, 422) else set()
    optional = {*_IDLE, *_NO_PENALTIES, *_BUDGETS, "chat_template_kwargs", "reasoning_effort"}
    # A prompt that is too long is also blamed on max_tokens.
    if "max_completion_tokens" in words and words & {"unsupported", "supported"}:
        optional.add("max_tokens")
    named = optional & words & body.keys()
    if idle := {name for name in named if not _in_use(name, body[name])}:
        return {_TOP_K_ZERO if (name, body[name]) == ("top_k", 0) else name for name in idle}
    if name := min(named, default=None):
        raise UnsupportedConditionError(
            f'The server does not take {name} = {body[name]}: "{error.said}". '
            f"Set {name} = {_IDLE[name]} in the condition."
        )
    raise error from None


def most_tokens(request: Request) -> int:
    return request.max_tokens + (request.thinking + MARK_TOKENS if request.thinking else 0)


def turns(request: Request) -> list[Json]:
    return [{"role": turn.role, "content": turn.text.encode(errors="replace").decode()} for turn in request.messages]


def plain_prompt(request: Request) -> str:
    return PlainTemplate().render(request.messages, False, request.prefill).encode(errors="replace").decode()


def _read(body: Any) -> Completion:
    [choice] = body["choices"]
    finish_reason = FINISH_REASONS.get(choice.get("finish_reason"), choice.get("finish_reason"))
    if finish_reason in ("abort", "error") or choice.get("error"):
        raise ValueError("the server gave the request up")
    message = {"content": choice["text"]} if "text" in choice and "message" not in choice else choice["message"]
    text = message.get("content") or message.get("refusal") or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    if not isinstance(text, str) or not isinstance(reasoning, str | None):
        raise TypeError("not text")
    if not (text or reasoning or finish_reason):
        raise ValueError("no reply, and no reason for it")
    usage = body.get("usage") or {}
    return Completion(
        model=body.get("model"),
        text=text,
        reasoning=reasoning or None,
        finish_reason=finish_reason,
        prompt_tokens=usage.get("prompt_tokens"),
        reasoning_tokens=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or None,
        completion_tokens=usage.get("completion_tokens"),
    )
