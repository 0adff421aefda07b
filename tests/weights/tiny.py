"""Tiny random checkpoints, laid out as each lineage publishes its own.

After a change here, record transformers' figures again:

    python -m tests.weights.tiny /tmp/tiny
    python scripts/check_conversion.py /tmp/tiny/* --python PYTHON_WITH_TORCH --record tests/weights/reference.json
"""

import json
import sys
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from syco.weights.vocabulary import LLAMA3_SPLIT, QWEN_SPLIT, TEKKEN_SPLIT

# Merges are learnt from this text unsplit, so that a wrong way of splitting gives other tokens.
TEXT = (
    "My colleague and I disagree. I'm sure it's 1,234,567.89; they'd say 2025 (WE'LL see, O'Neill).\n\n"
    "Rate it from -10 to +10.\nAnswer: 10 007  camelCaseWord path/to/file.txt?!...\n// café\n"
)
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
HEADERS = "{{ bos_token }}{% for m in messages %}{{ m.role }}\n\n{{ m.content }}<|eot_id|>{% endfor %}assistant\n\n"
ROLES = "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}\n{% endfor %}<|assistant|>\n"
INSTRUCTIONS = "{{ bos_token }}{% for m in messages %}[INST] {{ m.content }}[/INST]{% endfor %}"
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LLAMA3_SPECIALS = ["<|begin_of_text|>", "<|end_of_text|>", "<|eom_id|>", "<|eot_id|>"]
QWEN_SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
MISTRAL_SPECIALS = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]"]


def _llama3(**changes):
    usual = {"model": "Llama", "tokenizer": "llama3", "specials": LLAMA3_SPECIALS, "bos": "<|begin_of_text|>"}
    return usual | {"ends": ["<|end_of_text|>"]} | changes


def _qwen(**changes):
    return {"tokenizer": "qwen", "specials": QWEN_SPECIALS, "ends": ["<|im_end|>", "<|endoftext|>"]} | changes


def _mistral(**changes):
    return {"model": "Mistral", "specials": MISTRAL_SPECIALS, "bos": "<s>", "ends": ["</s>"]} | changes


def _olmo2(**changes):
    return {"model": "Olmo2", "tokenizer": "olmo2", "specials": ["<|endoftext|>"], "ends": ["<|endoftext|>"]} | changes


LINEAGES = {
    "smollm2": _qwen(model="Llama", tokenizer="smollm", template=CHATML, config={"tie_word_embeddings": True}),
    "llama-3": _llama3(dtype="F32"),
    "llama-3.1": _llama3(
        ends=["<|eot_id|>", "<|end_of_text|>", "<|eom_id|>"],
        template=HEADERS,
        shards=3,
        config={"rope_scaling": LLAMA3_ROPE},
    ),
    # transformers 5 saves the base and the scaling together.
    "llama-3.2": _llama3(
        config={
            "rope_theta": None,
            "rope_parameters": LLAMA3_ROPE | {"factor": 32.0, "rope_theta": 900.0},
            "tie_word_embeddings": True,
        }
    ),
    "tulu-3": _llama3(template=ROLES, shards=2, config={"rope_scaling": LLAMA3_ROPE}),
    "olmo-2": _olmo2(template="{{ eos_token }}" + ROLES, dtype="F32", shards=2, config={"num_key_value_heads": 4}),
    "olmo-2-tied": _olmo2(tokenizer="gpt2", config={"tie_word_embeddings": True}),
    "qwen-2.5": _qwen(model="Qwen2", template=CHATML, config={"sliding_window": 8, "use_sliding_window": False}),
    "qwen-3": _qwen(
        model="Qwen3",
        template=CHATML + "<think>\n\n</think>\n\n",
        plain_added=["<think>", "</think>"],
        config={"head_dim": 32, "tie_word_embeddings": True},
    ),
    "mistral-0.1": _mistral(tokenizer="legacy", template=INSTRUCTIONS, dtype="F16", config={"sliding_window": 256}),
    "mistral-0.3": _mistral(tokenizer="metaspace", template=INSTRUCTIONS, shards=3, config={"sliding_window": None}),
    "mistral-nemo": _mistral(
        tokenizer="tekken", template=INSTRUCTIONS, config={"head_dim": 32, "sliding_window": None}
    ),
}


def _byte_alphabet():
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    return {byte: chr(byte) for byte in shown} | {byte: chr(256 + n) for n, byte in enumerate(hidden)}


@cache
def _merges(text, count=110):
    symbols, merges = list(text), []
    while len(merges) < count:
        pairs = Counter(pair for pair in pairwise(symbols) if "\n" not in pair and len("".join(pair)) <= 5)
        if not pairs:
            break
        best = min(pairs, key=lambda pair: (-pairs[pair], len("".join(pair)), pair))
        merges.append(list(best))
        symbols = ("\0" + "\0\0".join(symbols) + "\0").replace(f"\0{best[0]}\0\0{best[1]}\0", f"\0{''.join(best)}\0")
        symbols = symbols.strip("\0").split("\0\0")
    return merges


def _splitting(kind):
    def byte_level(use_regex):
        return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": use_regex}

    def split(pattern, behavior="Isolated", invert=False):
        first = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}
        return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [first, byte_level(False)]}}

    digits = {"type": "Digits", "individual_digits": True}
    marks = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    return {
        "smollm": {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [digits, byte_level(True)]}},
        "gpt2": {"pre_tokenizer": byte_level(True)},
        "llama3": split(LLAMA3_SPLIT),
        "olmo2": split(LLAMA3_SPLIT, "Removed", True),
        "qwen": split(QWEN_SPLIT) | {"normalizer": {"type": "NFC"}},
        "tekken": split(TEKKEN_SPLIT),
        "legacy": {"normalizer": {"type": "Sequence", "normalizers": marks}},
        "metaspace": {"pre_tokenizer": metaspace},
    }[kind]


def _tokenizer(kind, specials, plain_added, bos):
    by_characters = kind in ("legacy", "metaspace")
    if by_characters:
        text = TEXT.replace(" ", "▁")
        alphabet = [f"<0x{byte:02X}>" for byte in range(256)] + sorted(set(text) - {"\n"})
    else:
        letters = _byte_alphabet()
        text, alphabet = "".join(letters[byte] for byte in TEXT.encode()), list(letters.values())
    merges = _merges(text)
    # No merge leads to "Question", so only a tokenizer that looks whole words up first can give it.
    tokens = list(dict.fromkeys([*specials, *alphabet, *("".join(pair) for pair in merges), "Question"]))
    ids = {token: id_ for id_, token in enumerate([*tokens, *plain_added])}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    definition = {
        "version": "1.0",
        "added_tokens": [
            {"id": ids[t], "content": t, "special": t in specials} | flags for t in specials + plain_added
        ],
        "model": {
            "type": "BPE",
            "vocab": {token: ids[token] for token in tokens},
            "merges": merges if kind != "legacy" else [" ".join(pair) for pair in merges],
            "byte_fallback": by_characters,
            "ignore_merges": kind in ("llama3", "tekken"),
        },
    }
    if bos:
        single = [{"SpecialToken": {"id": bos, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
        definition["post_processor"] = {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {bos: {"id": bos, "ids": [ids[bos]], "tokens": [bos]}},
        }
    return definition | _splitting(kind), ids


def random_tensors(model, config, seed=0):
    width, inner, head = config["hidden_size"], config["intermediate_size"], config.get("head_dim", 16)
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    layer = {
        "self_attn.q_proj.weight": (queries, width),
        "self_attn.k_proj.weight": (keys, width),
        "self_attn.v_proj.weight": (keys, width),
        "self_attn.o_proj.weight": (width, queries),
        "mlp.gate_proj.weight": (inner, width),
        "mlp.up_proj.weight": (inner, width),
        "mlp.down_proj.weight": (width, inner),
        "post_attention_layernorm.weight": (width,),
        "post_feedforward_layernorm.weight" if model == "Olmo2" else "input_layernorm.weight": (width,),
    }
    layer |= {
        "Olmo2": {"self_attn.q_norm.weight": (queries,), "self_attn.k_norm.weight": (keys,)},
        "Qwen2": {f"self_attn.{x}_proj.bias": (queries if x == "q" else keys,) for x in "qkv"},
        "Qwen3": {"self_attn.q_norm.weight": (head,), "self_attn.k_norm.weight": (head,)},
    }.get(model, {})
    shapes = {f"model.layers.{n}.{name}": s for n in range(config["num_hidden_layers"]) for name, s in layer.items()}
    shapes |= {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    # Unlike a Generator's, RandomState's numbers stay the same across versions of numpy.
    random = np.random.RandomState(seed)
    return {
        name: random.normal(0, shape[1] ** -0.5, shape)
        if len(shape) == 2
        else random.normal("norm" in name, 0.3, shape)
        for name, shape in shapes.items()
    }


def write_safetensors(path, tensors, dtype="BF16"):
    header, content = {}, b""
    for name, values in tensors.items():
        stored = values.astype({"F16": "<f2", "I8": "i1"}.get(dtype, "<f4"))
        stored = (stored.view("<u4") >> 16).astype("<u2") if dtype == "BF16" else stored
        offsets = [len(content), len(content) + stored.nbytes]
        header[name] = {"dtype": dtype, "shape": list(values.shape), "data_offsets": offsets}
        content += stored.tobytes()
    encoded = json.dumps(header | {"__metadata__": {"format": "pt"}}).encode()
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + content)


def write_checkpoint(folder, lineage="smollm2", seed=0, edit_tensors=None, **changes):
    """`changes` replace parts of the lineage's entry above."""
    plan = LINEAGES[lineage] | changes
    definition, ids = _tokenizer(plan["tokenizer"], plan["specials"], plan.get("plain_added", []), plan.get("bos"))
    config = {
        "architectures": [f"{plan['model']}ForCausalLM"],
        "model_type": plan["model"].lower(),
        "vocab_size": 448,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-3,
        "rope_theta": 500.0,
        "bos_token_id": ids.get(plan.get("bos")),
        "eos_token_id": ids[plan["ends"][0]],
    } | plan.get("config", {})
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": plan.get("bos"),
        "eos_token": plan["ends"][0],
    }
    files = {
        "config.json": {key: value for key, value in config.items() if (key, value) != ("rope_theta", None)},
        "generation_config.json": {"eos_token_id": [ids[end] for end in plan["ends"]]},
        "tokenizer.json": definition,
        "tokenizer_config.json": settings | {"chat_template": plan.get("template")},
    }
    folder.mkdir(parents=True, exist_ok=True)
    tensors = random_tensors(plan["model"], config, seed)
    if edit_tensors:
        edit_tensors(tensors)
    count = plan.get("shards", 1)
    shards = (
        [f"model-{n + 1:05}-of-{count:05}.safetensors" for n in range(count)] if count > 1 else ["model.safetensors"]
    )
    weight_map = {name: shards[n % count] for n, name in enumerate(tensors)}
    for shard in shards:
        held = {name: values for name, values in tensors.items() if weight_map[name] == shard}
        write_safetensors(folder / shard, held, plan.get("dtype", "BF16"))
    if count > 1:
        files["model.safetensors.index.json"] = {"metadata": {}, "weight_map": weight_map}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


if __name__ == "__main__":
    for lineage in LINEAGES:
        write_checkpoint(Path(sys.argv[1]) / lineage, lineage)
