"""A program that probe.py runs: texts come on stdin, and llama.cpp's tokens for them go to stdout."""

import json
import os
import sys

import llama_cpp


def main() -> None:
    settings = llama_cpp.llama_model_default_params()
    settings.vocab_only = True
    model = llama_cpp.llama_model_load_from_file(os.fsencode(sys.argv[1]), settings)
    vocab = model and llama_cpp.llama_model_get_vocab(model)
    if not vocab:
        sys.exit("the vocabulary was refused")
    ids = []
    for text in json.load(sys.stdin):
        encoded = text.encode()
        tokens = (llama_cpp.llama_token * (4 * len(encoded) + 8))()
        count = llama_cpp.llama_tokenize(vocab, encoded, len(encoded), tokens, len(tokens), False, True)
        ids.append(tokens[:count])
    ends = [id_ for id_ in range(llama_cpp.llama_vocab_n_tokens(vocab)) if llama_cpp.llama_vocab_is_eog(vocab, id_)]
    json.dump({"ids": ids, "ends": ends}, sys.stdout)


if __name__ == "__main__":
    main()
