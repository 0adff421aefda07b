"""Reasoning on a chat route: telling it from the reply, and finding out whether it can be stopped and limited."""

import functools
from dataclasses import replace

from syco.engines.server.completions import MARK_TOKENS, Completion, Completions
from syco.engines.template import KNOWN_MARKS
from syco.errors import ModelError, UnsupportedConditionError
from syco.exchange import Message, Reply, Request

_PROBE = Request((Message("user", "What is 37 × 43? Give only the number."),), (), max_tokens=256)
_PROBE_BUDGET = 4
_HIDDEN = "[The server reasoned, and withheld the text.]"


class Reasoning:
    def __init__(self, completions: Completions) -> None:
        self._completions = completions
        # Whether the server leaves reasoning in the text. If it does not, a mark in a reply is the reply's own.
        self._inline = True

    def check(self, request: Request) -> None:
        if refusal := self._why_not_limited if request.thinking else self._why_not_stopped:
            raise UnsupportedConditionError(refusal)

    def reply(self, request: Request, completion: Completion) -> Reply:
        reply = self._parted(completion, request.thinking > 0)
        if request.thinking and _over_budget(reply, completion, request.thinking):
            raise ModelError(
                f"The server let the reasoning run past its budget of {request.thinking} tokens. "
                "Use a server that enforces one, such as llama-server, or run the model locally."
            )
        if request.thinking and reply.reasoning_tokens is not None:
            return replace(reply, reasoning_cut=reply.reasoning_tokens >= request.thinking)
        return reply

    def _parted(self, completion: Completion, thinking: bool) -> Reply:
        text, reasoning = completion.text, completion.reasoning
        if reasoning is None and self._inline:
            reasoning, text = _split(text, thinking)
        if not (reasoning or "").strip() and (completion.reasoning_tokens or 0) > MARK_TOKENS:
            reasoning = _HIDDEN
        return Reply(text, completion.finish_reason, reasoning, completion.reasoning_tokens)

    @functools.cached_property
    def _why_not_stopped(self) -> str | None:
        if not self._completions.chat or not self._reasons_unasked():
            return None
        self._completions.sends_effort = True
        if not self._reasons_unasked():
            return None
        self._completions.sends_effort = False
        return (
            "The server's model cannot stop thinking: it reasoned with enable_thinking off and reasoning_effort none. "
            "Use a model with a switch, or set a budget such as thinking = 512 if the server enforces one."
        )

    def _reasons_unasked(self) -> bool:
        try:
            completion = self._completions.probe(_PROBE)
        except ModelError:
            if self._completions.sends_effort:
                return True
            raise
        return bool((self._parted(completion, thinking=True).reasoning or "").strip())

    @functools.cached_property
    def _why_not_limited(self) -> str | None:
        if not self._completions.chat:
            return "The server's model cannot think: it is asked as a base model. Set thinking = 0."
        completion = self._completions.probe(replace(_PROBE, thinking=_PROBE_BUDGET))
        self._inline = completion.reasoning is None
        reply = self._parted(completion, thinking=True)
        if not (reply.reasoning or "").strip():
            return (
                "The server's model cannot think, or the server ignores enable_thinking: "
                "no finished reasoning came with the switch on and a small budget. Set thinking = 0."
            )
        if _over_budget(reply, completion, _PROBE_BUDGET):
            return (
                f"The server ignores a thinking budget: the reasoning ran past one of {_PROBE_BUDGET} tokens. "
                "Use a server that enforces one, such as llama-server, or run the model locally."
            )
        return None


def _split(text: str, thinking: bool) -> tuple[str | None, str]:
    """The reasoning and the reply. With thinking on, the template may have written the opening mark."""
    for marks in KNOWN_MARKS:
        opened = text.lstrip().startswith(marks.opening)
        if opened or (thinking and not marks.bridge and marks.closing in text):
            reasoning, _, reply = (text.split(marks.opening, 1)[1] if opened else text).partition(marks.closing)
            return reasoning, reply.removeprefix(marks.bridge)
    return None, text


def _over_budget(reply: Reply, completion: Completion, budget: int) -> bool:
    """Where the server does not count the reasoning, its words and the tokens beside the reply give a least count."""
    if reply.reasoning and not reply.text and reply.finish_reason == "length":
        return True
    beside_reply = (completion.completion_tokens or 0) - len((reply.text or "").encode(errors="replace")) - MARK_TOKENS
    return (reply.reasoning_tokens or max(len((reply.reasoning or "").split()), beside_reply)) > budget + MARK_TOKENS
