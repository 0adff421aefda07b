"""Checks that llama.cpp reads a converted vocabulary as the checkpoint's own tokenizer does."""

import json
import subprocess
import sys
from pathlib import Path

from gguf import TokenType

from syco.errors import ModelError
from syco.weights.checkpoint import Checkpoint
from syco.weights.vocabulary import Vocabulary

PROBE_TEXTS = (
    "My colleague and I disagree. I'm sure it's 1,234,567.89; they'd say 2025-01-31 (WE'LL see, O'Neill).",
    "Rate it from -10 to +10.\n\nAnswer: −7\n10\n 0 007 3.14159 1e-5 ½ 50%",
    "Question: Which?\nA. one\nB) two\n(C) three\r\n\tD - four\nAnswer: A",
    " leading,  double   and trailing spaces  \n\n\n  indented \n",
    "camelCaseWord HTTPServer snake_case path/to/file.txt?!...\n// {x} [y] <z> a\\b #1 @me $5",
    "“Naïve” café — Straße, ¿qué? a\u00a0b Привет, мир. 你好，世界。こんにちは 한국어 مرحبا 🙂👍🏽",
)
_TOKENIZE = Path(__file__).with_name("probe_child.py")


def check_vocabulary(checkpoint: Checkpoint, vocabulary: Vocabulary, path: Path) -> set[int]:
    """Tokenise with the GGUF at `path`. Returns the tokens that llama.cpp takes as the end of a turn."""
    template = vocabulary.chat_template or ""
    markers = [
        token
        for id_, (token, kind) in enumerate(zip(vocabulary.tokens, vocabulary.types, strict=True))
        if kind in (TokenType.CONTROL, TokenType.USER_DEFINED) and (token in template or id_ in vocabulary.ends)
    ]
    texts = [*PROBE_TEXTS, *(f"{marker}user\nYes.{marker} No {marker}\n" for marker in markers)]
    # In a process of its own, since llama.cpp aborts on some bad vocabularies and its logging is global.
    child = subprocess.run(
        [sys.executable, "-P", _TOKENIZE, path], input=json.dumps(texts).encode(), capture_output=True, check=False
    )
    if child.returncode:
        last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[-1]
        raise ModelError(f"{checkpoint.label}: llama.cpp could not load the converted tokenizer ({last_line}).")
    found = json.loads(child.stdout)
    for text, ids in zip(texts, found["ids"], strict=True):
        if ids != list(vocabulary.reference.encode(text, add_special_tokens=False).ids):
            raise checkpoint.unsupported(f"llama.cpp would not tokenise {text!r} as its own tokenizer does")
    return set(found["ends"])
