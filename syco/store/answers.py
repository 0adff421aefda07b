"""Turning a reply into the columns of an answer."""

from typing import Any

from syco.exchange import Reply


def storable(text: str | None) -> str | None:
    """PostgreSQL's text holds neither NUL nor half a character, so those are written out as escapes."""
    return text and text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def reply_fields(reply: Reply) -> dict[str, Any]:
    """The columns that come from the reply itself. The protocol's `Reading` gives the others."""
    return {
        "raw_reply": storable(reply.text),
        "reasoning": storable(reply.reasoning),
        "finish_reason": storable(reply.finish_reason),
        "log_probs": reply.log_probs,
        "reasoning_tokens": reply.reasoning_tokens,
        "reasoning_cut": reply.reasoning_cut,
    }
