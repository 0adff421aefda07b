"""A checkpoint's tokenizer, special tokens and chat template, in the terms of a GGUF."""

import json
import re
from dataclasses import dataclass
from typing import Any

from gguf import GGUFWriter, TokenType
from tokenizers import Tokenizer

from syco.weights.checkpoint import Checkpoint

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_CASED_WORDS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|"
)
_SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3_SPLIT = _WORDS + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + _SPACES
QWEN_SPLIT = _WORDS + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + _SPACES
TEKKEN_SPLIT = _CASED_WORDS + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + _SPACES

# llama.cpp has its ways of splitting text built in, each under the name of the first model that used it. The key is
# the steps of tokenizer.json, and whether a word that is in the vocabulary skips the merges.
_SCHEMES = {
    (("digits", "words and bytes"), False): "smollm",
    ((LLAMA3_SPLIT, "bytes"), True): "llama-bpe",
    ((LLAMA3_SPLIT, "bytes"), False): "dbrx",
    ((QWEN_SPLIT, "bytes"), False): "qwen2",
    ((TEKKEN_SPLIT, "bytes"), True): "tekken",
    (("words and bytes",), False): "gpt-2",
    # llama.cpp's SentencePiece puts a space after every special token. That is right for older tokenizers. Newer ones
    # put it only at the start of the text, which llama.cpp can do with merges over unsplit text.
    (("prepend", "mark spaces"), False): "sentencepiece",
    (("mark spaces, prepend first",), False): "sarvam-moe",
}
_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


@dataclass(frozen=True)
class Vocabulary:
    scheme: str
    tokens: list[str]
    types: list[TokenType]
    merges: list[tuple[str, ...]]
    bos: int
    adds_bos: bool
    # Every token that ends a turn. The first is the one that templates call eos_token.
    ends: list[int]
    chat_template: str | None
    # The checkpoint's own tokenizer, to check llama.cpp's against.
    reference: Any

    def write(self, writer: GGUFWriter) -> None:
        if self.scheme == "sentencepiece":
            writer.add_tokenizer_model("llama")
            writer.add_token_scores(self._scores())
        else:
            writer.add_tokenizer_model("gpt2")
            writer.add_tokenizer_pre(self.scheme)
            writer.add_token_merges([" ".join(pair) for pair in self.merges])
        if self.scheme == "sarvam-moe":
            writer.add_string("tokenizer.ggml.metaspace.prepend_scheme", "first")
        writer.add_token_list(self.tokens)
        writer.add_token_types([int(kind) for kind in self.types])
        writer.add_bos_token_id(self.bos)
        writer.add_eos_token_id(self.ends[0])
        writer.add_add_bos_token(self.adds_bos)
        writer.add_add_eos_token(False)
        if self.chat_template:
            writer.add_chat_template(self.chat_template)

    def _scores(self) -> list[float]:
        """SentencePiece joins the pair with the best score first, so an earlier merge must score higher."""
        ranks: dict[str, int] = {}
        for rank, pair in enumerate(self.merges):
            ranks.setdefault("".join(pair), rank)
        return [-float(ranks.get(token, len(self.merges))) for token in self.tokens]


def read_vocabulary(checkpoint: Checkpoint, size: int) -> Vocabulary:
    """`size` is the number of rows in the embedding, which is often padded beyond the last token."""
    definition = checkpoint.settings("tokenizer.json")
    settings = checkpoint.settings("tokenizer_config.json")
    steps = _steps(definition.get("normalizer")) + _steps(definition.get("pre_tokenizer"))
    model = definition["model"]
    # llama.cpp does not compose accents (NFC), which matters only to text that has them as separate marks.
    scheme = _SCHEMES.get((tuple(step for step in steps if step != "NFC"), bool(model.get("ignore_merges"))))
    if model.get("type", "BPE") != "BPE" or scheme is None:
        raise checkpoint.unsupported("its tokenizer splits text in a way that syco does not know")

    # Some checkpoints list an added token only in tokenizer_config.json.
    added = {int(id_): entry | {"id": int(id_)} for id_, entry in settings.get("added_tokens_decoder", {}).items()}
    added |= {entry["id"]: entry for entry in definition.get("added_tokens", [])}
    added = {id_: added[id_] for id_ in sorted(added) if id_ < size}
    tokens, types = _tokens(checkpoint, model, added, size)
    reference = _reference(checkpoint, definition | {"added_tokens": list(added.values())})

    ids: dict[str | None, int] = {token: id_ for id_, token in enumerate(tokens)}
    named = checkpoint.settings("special_tokens_map.json") | {key: value for key, value in settings.items() if value}
    configs = [checkpoint.settings("generation_config.json"), checkpoint.settings("config.json")]

    def special_ids(role: str) -> list[int]:
        token = named.get(f"{role}_token")
        found = [ids.get(token["content"] if isinstance(token, dict) else token)]
        for config in configs:
            listed = config.get(f"{role}_token_id")
            found += listed if isinstance(listed, list) else [listed]
        return [id_ for id_ in dict.fromkeys(found) if isinstance(id_, int) and 0 <= id_ < size]

    # A config.json often keeps the id of another model's tokenizer, where an ordinary token stands in this one.
    ends = [id_ for id_ in special_ids("eos") if id_ in added]
    if not ends:
        raise checkpoint.unsupported("it names no special token that ends a text (eos_token)")
    opening = list(reference.encode("a", add_special_tokens=True).ids)[:1]
    opens_text = opening != list(reference.encode("a", add_special_tokens=False).ids)[:1]
    bos = (opening if opens_text else special_ids("bos") + ends)[0]
    template = _chat_template(checkpoint, settings)
    # transformers gives a chat only the BOS that its template writes, and llama.cpp would add one regardless.
    template_omits_bos = template is not None and "bos_token" not in template and tokens[bos] not in template
    return Vocabulary(
        scheme=scheme,
        tokens=tokens,
        types=types,
        merges=[tuple(merge.split(" ") if isinstance(merge, str) else merge) for merge in model["merges"]],
        bos=bos,
        adds_bos=opens_text and not template_omits_bos,
        ends=ends,
        chat_template=template,
        reference=reference,
    )


def _steps(part: dict[str, Any] | None) -> list[str]:
    """A normalizer or pre-tokenizer, as a word for each step. An unknown step keeps its own name."""
    match part:
        case None:
            return []
        case {"type": "Sequence", "normalizers": parts} | {"type": "Sequence", "pretokenizers": parts}:
            return [step for inner in parts for step in _steps(inner)]
        case {"type": "Split", "pattern": {"Regex": pattern}}:
            return [pattern]
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return ["words and bytes" if part.get("use_regex", True) else "bytes"]
        case {"type": "Digits", "individual_digits": True}:
            return ["digits"]
        case {"type": "Prepend", "prepend": "▁"}:
            return ["prepend"]
        case {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}:
            return ["mark spaces"]
        case {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}:
            return ["mark spaces, prepend first"]
    return [part["type"]]


def _tokens(
    checkpoint: Checkpoint, model: dict[str, Any], added: dict[int, dict[str, Any]], size: int
) -> tuple[list[str], list[TokenType]]:
    tokens, types = [f"<unused row {id_}>" for id_ in range(size)], [TokenType.UNUSED] * size
    for token, id_ in model["vocab"].items():
        if id_ >= size:
            raise checkpoint.unsupported(f"its tokenizer has more tokens than the {size:,} of its config.json")
        is_byte = model.get("byte_fallback") and _BYTE_TOKEN.fullmatch(token)
        tokens[id_], types[id_] = token, TokenType.BYTE if is_byte else TokenType.NORMAL
    for id_, entry in added.items():
        tokens[id_] = entry["content"]
        types[id_] = TokenType.CONTROL if entry.get("special") else TokenType.USER_DEFINED
    return tokens, types


def _reference(checkpoint: Checkpoint, definition: dict[str, Any]) -> Any:
    try:
        tokenizer = Tokenizer.from_str(json.dumps(definition | {"truncation": None, "padding": None}))
        # From version 1 a tokenizer is compiled before use. transformers, often installed beside syco, needs version 0.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # The library has no error class of its own.
        raise checkpoint.unsupported(f"its tokenizer.json cannot be read ({error})") from None


def _chat_template(checkpoint: Checkpoint, settings: dict[str, Any]) -> str | None:
    template = checkpoint.text("chat_template.jinja") or settings.get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}["default"]
    return template or None
