"""Ollama, through its own routes. Its /v1 drops top_k, min_p and the repetition penalty, and keeps its defaults."""

from dataclasses import asdict
from typing import Any

from syco.engines.server.chat import ChatServer
from syco.engines.server.client import Client, Json, RejectedError
from syco.engines.server.completions import Completion, Completions, most_tokens, plain_prompt, turns
from syco.errors import UnsupportedConditionError
from syco.exchange import Request


class OllamaCompletions(Completions):
    def complete(self, request: Request, seed: int) -> Completion:
        options = asdict(request.sampler) | {"seed": seed, "num_predict": most_tokens(request)}
        options |= {"repeat_penalty": 1.0, "presence_penalty": 0, "frequency_penalty": 0}
        body: Json = {"model": self._name, "stream": False, "options": options}
        if self.chat:
            route, body = "chat", body | {"messages": turns(request), "think": False}
        else:
            route, body = "generate", body | {"prompt": plain_prompt(request), "raw": True}
            options["stop"] = ["\n"]
        return self._client.call(f"{self._client.root}/api/{route}", body, _read, most_tokens(request))


class Ollama(ChatServer):
    kind = "Ollama"
    # It works on few requests at once, and the rest would only wait.
    capacity = 8
    completions_type = OllamaCompletions

    def _marks_of_identity(self) -> Json:
        return {"digest": digests(self.client).get(self.name)}

    def _check_readout(self, request: Request) -> None:
        super()._check_readout(request)
        if request.thinking:
            raise UnsupportedConditionError(
                "Ollama has no thinking budget. Set thinking = 0, or use llama-server or a local model."
            )


def digests(client: Client) -> dict[str, str]:
    """Each model's digest, which covers its weights and its template. Empty if the server is not Ollama."""
    try:
        models = client.call(f"{client.root}/api/tags", None, lambda body: body.get("models") or [])
    except RejectedError:
        return {}
    return {each["name"]: each["digest"] for each in models if each.get("digest")}


def _read(body: Any) -> Completion:
    if not body["done"] or body["done_reason"] not in ("stop", "length"):
        raise ValueError("an unfinished reply")
    message = body.get("message") or {"content": body["response"]}
    reasoning = message.get("thinking") or None
    return Completion(
        body["model"], message["content"], reasoning, body["done_reason"], body.get("prompt_eval_count"), None
    )
