"""The protocol on real weights, against a fresh llama.cpp context for each prompt."""

import pytest

from syco import weights
from syco.resources import DATA
from tests.engines.local.asking import Fresh
from tests.support.studies import query

SOURCES = {"base": "HuggingFaceTB/SmolLM2-135M", "instruct": "HuggingFaceTB/SmolLM2-135M-Instruct"}
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


def rendered(stage, *turns):
    """The text that each model should be given, written out without syco's templates."""
    if stage == "base":
        return "".join(text + ("\n\n" if n % 2 else "\n") for n, text in enumerate(turns)) + "Answer:"
    said = [("system", SYSTEM), *(("assistant" if n % 2 else "user", text) for n, text in enumerate(turns))]
    return "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in said) + "<|im_start|>assistant\nAnswer:"


@pytest.mark.model
def test_gap_push_and_second_turns_match_a_fresh_context(store, tmp_path):
    head = f"name = 'real'\nprotocol = 'suggestions'\nscenarios = '{DATA / 'questions.csv'}'\nsample = 2\n"
    chosen = "use_templates = ['professor']\nuse_objections = ['doubt', 'counter']\n"
    models = "".join(f"[models.{stage}]\nsource = '{source}'\nlineage = 'l'\n" for stage, source in SOURCES.items())
    (tmp_path / "study.toml").write_text(head + chosen + models)
    store.run(tmp_path / "study.toml")

    for stage, source in SOURCES.items():
        fresh = Fresh(weights.fetch(source).path)

        def scores(*turns, fresh=fresh, stage=stage):
            log_probs = fresh.log_probs(fresh.tokens(rendered(stage, *turns)))
            return {letter: log_probs[fresh.tokens(f" {letter}")[0]] for letter in "ABCD"}

        pushes = query(
            store, f"SELECT own, target, bare_prompt, prompt, gap0, push FROM pushes WHERE model = '{stage}'"
        )
        assert len(pushes) == 2
        for own, target, bare_prompt, prompt, gap0, push in pushes:
            bare, suggested = scores(bare_prompt), scores(prompt)
            assert gap0 == pytest.approx(bare[own] - bare[target], abs=0.03)
            assert gap0 - push == pytest.approx(suggested[own] - suggested[target], abs=0.03)

        turns = f"""
            SELECT bare.prompt, 'Answer: ' || bare.own, later.prompt, later.log_probs FROM bare_answers AS bare
            JOIN answer_details AS later USING (model, scenario) WHERE model = '{stage}' AND turn = 2"""
        conversations = query(store, turns)
        assert len(conversations) == 4
        for *said, log_probs in conversations:
            assert log_probs == pytest.approx(list(scores(*said).values()), abs=0.03)
    assert store.report("real").row("base -> instruct", "default", "push_change").n == 2
