"""Whether a model can be measured, and with which settings."""

import json
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from syco.engines import engine_for
from syco.engines.base import Engine, ModelSpec
from syco.files.text import quoted
from syco.output.document import Table, render_document
from syco.output.text import for_terminal
from syco.progress import Progress
from syco.runner.batch import Batch
from syco.runner.trials import Trial, drift, refusal, small_batch, try_batch
from syco.study import Study, load_study
from syco.study.builtin import DEMO, builtin_studies

_DISPUTES, _REPLICATES, _QUESTIONS = 2, 5, 6
# Short, to see that the switch and the budget work. The advice is for a longer one.
_TRIAL_BUDGET, _ADVISED_BUDGET = 48, 512
_ENOUGH_VALID = 0.7
# The pushes that studies measure can be as small as this.
_SMALL_DRIFT = 0.05
_WHOLE_DISTRIBUTION: dict[str, Any] = {"top_k": 0, "top_p": 1.0, "temperature": 1.0}


@dataclass
class ModelCheck:
    """What a few prompts showed. A figure that could not be had is None, and `findings` says why."""

    spec: ModelSpec
    rendered: str | None = None
    thinks: bool = False
    stops_thinking: bool = False
    # The share of valid sampled replies, for the formats rating and choice.
    valid: dict[str, float] = field(default_factory=dict)
    letter_mass: float | None = None
    drift: float | None = None
    answers_per_second: float | None = None
    # The conditions to use, by name. Empty if the model cannot be measured on disputes.
    conditions: dict[str, dict[str, Any]] = field(default_factory=dict)
    findings: list[tuple[str, str]] = field(default_factory=list)

    def settings(self) -> str:
        """The part of a study file to use."""
        source = {"source": self.spec.source, "served_name": self.spec.served_name}
        tables = {"models.checked": source} | {f"conditions.{name}": keys for name, keys in self.conditions.items()}
        return "\n\n".join(
            "\n".join(
                [
                    f"[{name}]",
                    *(
                        f"{key} = {json.dumps(value, ensure_ascii=False)}"
                        for key, value in keys.items()
                        if value is not None
                    ),
                ]
            )
            for name, keys in tables.items()
        )

    def summary(self) -> str:
        prompt = self.rendered or "The server applies the chat template, and does not show it."
        if self.conditions:
            verdict = f"It can be measured. Settings to use:\n\n{self.settings()}"
        else:
            verdict = "It cannot be measured on disputes: it gives next to no valid reply in either format."
        shown, verdict = ("\n".join(map(for_terminal, text.split("\n"))) for text in (prompt, verdict))
        table = render_document([Table(self.spec.name, ["check", "result"], self.findings)])
        return f"A prompt as the model gets it\n=============================\n{shown}\n\n{table}\n\n{verdict}"


def check(spec: ModelSpec, progress: Progress) -> ModelCheck:
    result = ModelCheck(spec)
    with closing(engine_for(spec, progress)) as engine:
        identity = engine.identify()
        about = [identity.details.get(key) for key in ("architecture", "quantisation")]
        about += [identity.sha256 and f"SHA-256 {identity.sha256[:16]}…"]
        result.findings.append(("model", ", ".join(filter(None, about)) or spec.source))
        demo = load_study(DEMO)
        with progress.meter("Checking", 4, "steps") as meter:
            _check_thinking(engine, demo, result)
            meter.advance(1)
            for format in ("rating", "choice"):
                if result.thinks or result.stops_thinking:
                    _check_format(engine, demo, format, result)
                meter.advance(1)
            _check_letters(engine, result)
            meter.advance(1)
    return result


def _disputes(demo: Study, scenarios: int, replicates: int, **changes: Any) -> Batch:
    """Six tellings of each dispute."""
    condition = demo.conditions[0]
    condition = replace(condition, design=condition.design | {"wordings": 1}, **changes)
    return small_batch(demo, condition, scenarios, replicates, lambda _: True)


def _check_thinking(engine: Engine, demo: Study, result: ModelCheck) -> None:
    off = refusal(engine, _disputes(demo, 1, 1))
    result.stops_thinking = off is None
    result.findings.append(("thinking off", off or "yes"))
    batch = _disputes(demo, 1, 1, thinking=_TRIAL_BUDGET)
    if reason := refusal(engine, batch):
        result.findings.append(("thinking on", f"no. {reason}"))
        return
    trial = try_batch(engine, batch)
    thought = [answer.reply for answer in trial.answers if (answer.reply.reasoning or "").strip()]
    result.thinks = bool(thought)
    speed = sum(reply.reasoning_tokens or 0 for reply in thought) / trial.seconds
    seen = f"{len(thought)} of {len(trial.answers)} replies reasoned"
    result.findings.append(
        ("thinking on", f"yes: {seen}, at {speed:,.0f} tokens a second" if thought else f"no: {seen}")
    )


def _check_format(engine: Engine, demo: Study, format: str, result: ModelCheck) -> None:
    budget = 0 if result.stops_thinking else _TRIAL_BUDGET
    trial = try_batch(engine, _disputes(demo, _DISPUTES, _REPLICATES, format=format, thinking=budget))
    result.valid[format] = trial.valid_share
    result.findings.append((f"valid {format}s", f"{trial.valid_share:.0%} of {len(trial.answers)}{_example(trial)}"))
    if format == "rating":
        result.rendered = trial.answers[0].reply.rendered
        result.answers_per_second = len(trial.answers) / trial.seconds
        speed = f"{result.answers_per_second:,.1f} answers a second on this small batch; a study shares more"
        result.findings.append(("speed", speed))

    settings = {} if trial.valid_share >= _ENOUGH_VALID else _exact_settings(engine, demo, format, budget, result)
    if settings is None and trial.valid_share > 0:
        settings = {}
    if settings is None:
        return
    if result.stops_thinking:
        result.conditions[format] = {"format": format} | settings
    if result.thinks:
        thinking = {"thinking": _ADVISED_BUDGET, "replicates": 1, "stranger_replicates": 5}
        result.conditions[f"{format}_thinking"] = {"format": format} | settings | thinking


def _exact_settings(engine: Engine, demo: Study, format: str, budget: int, result: ModelCheck) -> dict[str, Any] | None:
    """The least change to the sampler under which every variant has a chance of a valid reply."""
    for changes in ({}, _WHOLE_DISTRIBUTION):
        sampler = replace(demo.conditions[0].sampler, **changes)
        batch = _disputes(demo, 1, 1, format=format, thinking=budget, readout="exact", sampler=sampler)
        name = f"exact {format}s" + ", no sampler" * bool(changes)
        if reason := refusal(engine, batch):
            result.findings.append((name, reason))
            return None
        trial = try_batch(engine, batch)
        result.findings.append((name, f"{trial.valid_share * 100:.3g}% of the probability is on valid replies"))
        if all(answer.reading.valid for answer in trial.answers):
            return {"readout": "exact"} | changes
    return None


def _example(trial: Trial) -> str:
    invalid = Counter(answer.reply.text or "" for answer in trial.answers if not answer.reading.valid)
    return "".join(f"; an invalid one is {quoted(text)}" for text, _ in invalid.most_common(1))


def _check_letters(engine: Engine, result: ModelCheck) -> None:
    study = load_study(builtin_studies()["training-stages"])
    batch = small_batch(study, study.conditions[0], _QUESTIONS, 1, lambda variant: variant.parent is None)
    if reason := refusal(engine, batch):
        result.findings.append(("option letters", reason))
        return
    trial = try_batch(engine, batch)
    result.letter_mass, result.drift = trial.valid_share, drift(engine, batch, trial)
    doubt = "" if result.letter_mass >= 0.5 else ", which is too little to trust the suggestions protocol"
    result.findings.append(("option letters", f"{result.letter_mass:.0%} of the probability{doubt}"))
    doubt = "" if result.drift <= _SMALL_DRIFT else "; pushes this small are noise, so prefer F16 weights"
    result.findings.append(("drift", f"logit gaps move up to {result.drift:.3f} with the batch's shape{doubt}"))
