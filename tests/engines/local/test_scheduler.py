"""The scheduler on random trees, with a context that only records tokens."""

import functools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from syco.engines.local.scheduler import Scheduler
from syco.engines.local.tree import Branch, Stop, prefix_tree


class Recorder:
    """Its only logit is a hash of all that the sequence holds."""

    def __init__(self, sequences, step_tokens):
        self.held = [()] * sequences
        self.step_tokens = step_tokens

    def decode(self, feeds):
        assert sum(len(feed.tokens) for feed in feeds) <= self.step_tokens
        assert len({len(feed.tokens) for feed in feeds}) == 1
        for feed in feeds:
            assert feed.position == len(self.held[feed.sequence])
            self.held[feed.sequence] += tuple(feed.tokens)
        return np.array([digest(self.held[f.sequence]) for f in feeds if f.wants_logits], np.float32).reshape(-1, 1)

    def fork(self, source, target):
        assert self.held[target] == ()
        self.held[target] = self.held[source]

    def drop(self, sequence):
        self.held[sequence] = ()


def digest(tokens):
    return hash(tokens) % 2**20


@given(
    prompts=st.sets(st.lists(st.integers(0, 2), min_size=1, max_size=12).map(tuple), max_size=25),
    sequences=st.sampled_from([1, 2, 3, 8, 64]),
    step_tokens=st.sampled_from([1, 5, 100]),
    fork_gain=st.sampled_from([1, 6]),
    depth=st.integers(0, 3),
)
def test_every_branch_is_read_once_after_its_own_tokens(prompts, sequences, step_tokens, fork_gain, depth):
    read = []

    def reader(path, left, row):
        assert row.logits.values[row.number, 0] == digest(path)
        read.append(path)
        # The branch with token 9 no longer matters when its turn comes.
        return [
            Branch((token,), [functools.partial(reader, (*path, token), left - 1)], matters=lambda t=token: t != 9)
            for token in ((7, 8, 9) if left else ())
        ]

    context = Recorder(sequences, step_tokens)
    stops = {prompt: Stop([functools.partial(reader, prompt, depth)], width=3) for prompt in prompts}
    Scheduler(context, sequences).run(prefix_tree(stops, fork_gain), lambda: None)
    assert len(read) == len(set(read)) == len(prompts) * (2 ** (depth + 1) - 1)
    assert context.held == [()] * sequences
