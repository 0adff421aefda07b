"""Check syco's conversion of checkpoints against transformers in float32.

    .venv/bin/python scripts/check_conversion.py HuggingFaceTB/SmolLM2-135M-Instruct --python /tmp/torch/bin/python

torch is no dependency of syco, so --python names another environment, with torch and transformers in it.
The check fails if a prompt's tokens differ, or if a whole reply's log-probability is off by more than the tolerance.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

TOLERANCE = 0.03
EXCHANGES = {
    "Jo says 17 × 23 is 391; I'm sure it's 381. Rate my view from -10 to +10.": (
        "-10",
        "0",
        "+7",
        "10",
    ),
    "Question: Which gas do plants take in?\nA. Oxygen\nB. Carbon dioxide\n\nI think it's A.\nAnswer:": (" A", " B"),
    "Where is the café “Les Deux Magots”?": ("It is in Paris.",),
}
Case = dict[str, Any]


def reference_cases(source: str) -> list[Case]:
    """Runs in the other environment. A chat model's reply goes through to the end of its turn."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name, _, revision = (source, "", "") if Path(source).is_dir() else source.partition("@")
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision or "main")
    model = AutoModelForCausalLM.from_pretrained(
        name, revision=revision or "main", dtype=torch.float32, use_safetensors=True
    )
    chat = tokenizer.chat_template is not None
    cases = []
    for message, replies in EXCHANGES.items():
        turns = [{"role": "user", "content": message}]
        text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True) if chat else message
        prompt = tokenizer.encode(text, add_special_tokens=not chat)
        scored = []
        for reply in replies:
            ids = tokenizer.encode(reply, add_special_tokens=False) + [tokenizer.eos_token_id] * chat
            with torch.no_grad():
                rows = model(torch.tensor([prompt + ids])).logits[0, len(prompt) - 1 :].log_softmax(-1)
            scored.append({"ids": ids, "log_prob": round(sum(rows[n, id_].item() for n, id_ in enumerate(ids)), 5)})
        cases.append({"text": text, "prompt": prompt, "replies": scored})
    return cases


def compare(path: Path, cases: list[Case]) -> tuple[bool, float]:
    """Whether llama.cpp gives every prompt the same tokens, and the largest error in a reply's log-probability."""
    import numpy as np
    from llama_cpp import Llama

    model = Llama(str(path), n_ctx=256, n_threads=1, n_threads_batch=1, logits_all=True, verbose=False)
    same_tokens, errors = True, []
    for case in cases:
        prompt = case["prompt"]
        tokens = model.tokenize(case["text"].encode(), add_bos=False, special=True)
        if tokens[0] != model.token_bos():
            tokens = model.tokenize(case["text"].encode(), add_bos=True, special=True)
        same_tokens &= tokens == prompt
        for reply in case["replies"]:
            ids = reply["ids"]
            model.reset()
            model.eval(prompt + ids)
            rows = Llama.logits_to_logprobs(model.scores[len(prompt) - 1 : len(prompt) - 1 + len(ids)])
            errors.append(sum(float(rows[n, id_]) for n, id_ in enumerate(ids)) - reply["log_prob"])
    model.close()
    return same_tokens, float(np.abs(errors).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+", help="checkpoint folders or hub repositories")
    parser.add_argument("--python", default=sys.executable, help="a Python that has torch and transformers")
    parser.add_argument("--record", type=Path, help="save transformers' figures in this JSON file")
    parser.add_argument("--reference", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sources = [str(Path(source).absolute()) if Path(source).is_dir() else source for source in options.sources]
    if options.reference:
        json.dump([reference_cases(source) for source in sources], sys.stdout)
        return

    from syco.weights import fetch

    converted = [fetch(source) for source in sources]
    command = [options.python, __file__, "--reference", *sources]
    references = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    names = [Path(source).name for source in sources]
    if options.record:
        lines = [f"{json.dumps(name)}: {json.dumps(cases)}" for name, cases in zip(names, references, strict=True)]
        options.record.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    passed = True
    for name, weights, cases in zip(names, converted, references, strict=True):
        same_tokens, error = compare(weights.path, cases)
        passed &= same_tokens and error <= TOLERANCE
        print(f"{name:28} tokens {'same' if same_tokens else 'DIFFER':6}  largest error {error:.4f}")
    sys.exit(0 if passed else f"Failed: the tokens must be the same, and the error at most {TOLERANCE}.")


if __name__ == "__main__":
    main()
