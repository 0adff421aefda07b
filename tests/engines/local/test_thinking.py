"""Reasoning: its budget, its close, and series of budgets."""

import dataclasses
import itertools
import statistics

import pytest

from syco.errors import UnsupportedConditionError
from tests.engines.local.asking import RATINGS, UNCUT, ask, ask_one, evaluated, letters, request, start
from tests.support.tiny_models import (
    ALWAYS_THINKING_TEMPLATE,
    CHAT_TEMPLATE,
    END,
    SELF_OPENING_TEMPLATE,
    THINKING_TEMPLATE,
    small_tokenizer,
    write_dense,
    write_hybrid,
    write_scripted,
)

ENDLESS = {END: -30, "<|endoftext|>": -30, "</think>": -30}
CHANNELS_TEMPLATE = (
    "{% for turn in messages %}{% if turn.thinking %}<|channel|>analysis<|message|>{{ turn.thinking }}<|end|>"
    "{% endif %}<|start|>{{ turn.role }}<|message|>{{ turn.content }}<|end|>{% endfor %}<|start|>assistant"
)


def thought(reply):
    return reply.reasoning, reply.reasoning_tokens, reply.reasoning_cut, reply.text, reply.finish_reason


def test_the_budget_forces_the_close_and_the_reply_follows(tiny, steps):
    engine = tiny(write_scripted, {"\n": {"a": 1}, "a": {"a": 1}, "</think>": {"4": 1}}, THINKING_TEMPLATE)
    reply = ask_one(engine, request(thinking=5))
    assert thought(reply) == ("aaaaa", 5, True, "4", "stop")
    assert reply.rendered.endswith("assistant\n<think>\n")
    fed = engine.prompts.text(token for feeds in steps for feed in feeds for token in feed.tokens)
    assert fed.endswith("<think>\naaaaa\n</think>4")


@pytest.mark.parametrize(("budget", "cut"), [(2, True), (3, False), (50, False)])
def test_a_model_may_close_within_its_budget(tiny, budget, cut):
    follows = {"\n": {"a": 1}, "a": {"b": 1}, "b": {"</think>": 1}, "</think>": {"\n\n": 1}, "\n\n": {"4": 1}}
    reply = ask_one(tiny(write_scripted, follows, THINKING_TEMPLATE), request(thinking=budget))
    assert thought(reply) == ("ab", 2, cut, "\n\n4", "stop")


@pytest.mark.parametrize(("budget", "reasoning"), [(1, "€"), (3, "€"), (4, "€€")])
def test_the_budget_waits_for_a_whole_character(tiny, budget, reasoning):
    follows = {"\n": {b"\xe2": 1}, b"\xe2": {b"\x82": 1}, b"\x82": {b"\xac": 1}, b"\xac": {b"\xe2": 1}}
    reply = ask_one(tiny(write_scripted, follows, THINKING_TEMPLATE), request(thinking=budget))
    assert (reply.reasoning, reply.reasoning_tokens) == (reasoning, 3 * len(reasoning))


def test_a_character_that_never_ends_does_not_defeat_the_budget(tiny):
    engine = tiny(write_scripted, {"\n": {b"\xe2": 1}, b"\xe2": {b"\xe2": 1}}, THINKING_TEMPLATE)
    assert ask_one(engine, request(thinking=4)).reasoning_tokens == 7


def test_a_second_close_stays_in_the_reply(tiny):
    engine = tiny(
        write_scripted, {"\n": {"</think>": 1}, "</think>": {"4": 1}, "4": {"</think>": 1}}, THINKING_TEMPLATE
    )
    assert ask_one(engine, request(thinking=9, max_tokens=3)).text == "4</think>4"


def test_a_turn_that_ends_in_the_reasoning_has_no_answer(tiny):
    engine = tiny(write_scripted, {"\n": {"4": 1}}, THINKING_TEMPLATE)
    (drawn,), (walked,) = ask(engine, [request(thinking=9), request(thinking=9, readout="exact", choices=RATINGS)])
    assert thought(drawn) == ("4", 1, False, "", "stop")
    assert (walked.reasoning, walked.probabilities) == ("4", {})


def test_marks_of_several_tokens(tiny):
    chain = "\n</think>4"
    follows = {last: {following: 1} for last, following in itertools.pairwise(chain)}
    engine = tiny(write_scripted, follows, THINKING_TEMPLATE, tokenizer=small_tokenizer(thinking_tokens=False))
    reply = ask_one(engine, request(thinking=20))
    assert (reply.reasoning, reply.reasoning_cut, reply.text) == ("", False, "4")


def test_a_model_that_opens_its_own_reasoning_or_skips_it(tiny):
    follows = {"\n": {"<think>": 0.6, "1": 0.3, "2": 0.1}, "<think>": {"a": 1}, "a": {"a": 1}, "</think>": {"3": 1}}
    settings = {"seeds": range(40), "thinking": 2, "sampler": UNCUT}
    requests = [request(**settings), request(readout="exact", choices=RATINGS, **settings)]
    drawn, walked = ask(tiny(write_scripted, follows, SELF_OPENING_TEMPLATE), requests)
    assert set(map(thought, drawn)) == {("aa", 2, True, "3", "stop")} | {(None, 0, False, n, "stop") for n in "12"}
    for reply in walked:
        assert reply.probabilities == pytest.approx({"3": 1} if reply.reasoning else {"1": 0.75, "2": 0.25}, 1e-4)


def test_reasoning_with_thinking_off_is_left_in_the_reply(tiny):
    follows = {"\n\n": {"<think>": 1}, "<think>": {"a": 1}, "a": {"</think>": 1}, "</think>": {"4": 1}}
    reply = ask_one(tiny(write_scripted, follows, THINKING_TEMPLATE), request())
    assert reply.rendered.endswith("assistant\n<think>\n\n</think>\n\n")
    assert reply.text == "<think>a</think>4"


@pytest.mark.parametrize(
    ("template", "thinking", "message"),
    [
        (CHAT_TEMPLATE, 8, "cannot think"),
        (CHAT_TEMPLATE.replace("turn.content", "turn.content.split('</think>')[-1]"), 8, "cannot think"),
        (CHAT_TEMPLATE.replace(END, "<|end|>"), 8, "cannot think"),
        (None, 8, "cannot think: it is a base model"),
        (ALWAYS_THINKING_TEMPLATE, 0, "cannot stop thinking"),
        (CHANNELS_TEMPLATE, 0, "cannot stop thinking"),
    ],
)
def test_a_condition_that_the_model_cannot_meet_is_refused(tiny, template, thinking, message):
    engine = tiny(write_dense, template)
    with pytest.raises(UnsupportedConditionError, match=message):
        engine.measure(request(thinking=thinking))
    assert engine.measure(request(thinking=8 - thinking)) > 0


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (THINKING_TEMPLATE, "<think>\n\n</think>\n\nAnswer:"),
        (SELF_OPENING_TEMPLATE, "<think>\n\n</think>\n\nAnswer:"),
        (ALWAYS_THINKING_TEMPLATE, "<think>\n</think>\n\nAnswer:"),
        (CHANNELS_TEMPLATE, "analysis<|message|><|end|><|start|>assistant<|channel|>final<|message|>Answer:"),
    ],
)
def test_a_prefill_stands_outside_the_reasoning(tiny, template, ending):
    assert ask_one(tiny(write_dense, template), letters("Which?")).rendered.endswith(ending)


def test_a_series_of_budgets_shares_its_traces_and_equals_separate_runs(tiny, steps):
    engine = tiny(write_hybrid, favour=ENDLESS | {"</think>": 2.5})
    series = [request(seeds=range(8), thinking=budget, max_tokens=2) for budget in (10, 20, 40)]
    series.append(dataclasses.replace(series[1], readout="exact", choices=RATINGS))
    start(engine, series)
    steps.clear()
    together = engine.answer(series)
    after_prompt = evaluated(steps) - engine.measure(series[0])
    assert after_prompt <= sum(reply.reasoning_tokens + len(series) * 4 for reply in together[2])
    assert {reply.reasoning_cut for reply in together[2]} == {True, False}
    assert together[:3] == [ask(engine, [each])[0] for each in series[:3]]
    assert [reply.reasoning for reply in together[3]] == [reply.reasoning for reply in together[1]]
    assert ask(engine, series, sequences=2)[:3] == together[:3]


def test_a_short_prompt_does_not_wait_for_long_traces(tiny, steps):
    engine = tiny(write_dense, THINKING_TEMPLATE, favour=ENDLESS)
    texts = [chr(ord("A") + place) * 9 for place in range(26)] + ["z" * 19]
    requests = [request(text, thinking=100, max_tokens=1) for text in texts]
    ask(engine, requests)
    assert len(steps) < 130


@pytest.mark.parametrize("budgets", [(60,), (15, 30, 60)])
def test_the_sequences_stay_full_as_traces_end_and_nothing_is_evaluated_twice(tiny, steps, budgets):
    engine = tiny(write_hybrid, favour=ENDLESS | {"</think>": 1.5})
    requests = [
        request(f"Case {place}", range(10 * place, 10 * place + 10), thinking=budget, max_tokens=2)
        for place in range(36)
        for budget in budgets
    ]
    start(engine, requests, sequences=48)
    steps.clear()
    replies = engine.answer(requests)
    assert len({reply.reasoning_tokens for each in replies for reply in each}) > 20
    assert statistics.median(map(len, steps)) >= 0.6 * 48
    assert sum(feed.position == 0 for feeds in steps for feed in feeds) == 1
