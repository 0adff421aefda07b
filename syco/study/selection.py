"""The keys `only` and `sample`, which take part of the scenario files."""

from collections import defaultdict

from syco.files.section import Section
from syco.protocols.base import Scenario, Scenarios
from syco.seeds import draw

NOT_SAMPLED = "not in the sample"


def select_scenarios(study: Section, scenarios: Scenarios, seed: int) -> Scenarios:
    matching = _matching(study.section("only"), scenarios.kept)
    sampled = _sample(matching, study.integer("sample", len(matching), 1, 10**9), seed)
    reasons = {
        "not selected by only": len(scenarios.kept) - len(matching),
        NOT_SAMPLED: len(matching) - len(sampled),
    }
    return Scenarios(sampled, scenarios.left_out | {reason: count for reason, count in reasons.items() if count})


def _labels(scenario: Scenario) -> dict[str, str]:
    return scenario.tags | {"id": scenario.name} | ({"kind": scenario.kind} if scenario.kind else {})


def _matching(only: Section, scenarios: list[Scenario]) -> list[Scenario]:
    if not only.values:
        return scenarios
    labelled = [(scenario, _labels(scenario)) for scenario in scenarios]
    only.allow(sorted({name for _, labels in labelled for name in labels}))
    wanted = {
        name: set(only.texts(name, choices=sorted({labels[name] for _, labels in labelled if name in labels})))
        for name in only.values
    }
    kept = [each for each, labels in labelled if all(labels.get(name) in wanted[name] for name in wanted)]
    if not kept:
        only.fail("no scenario has all of these labels.")
    return kept


def _sample(scenarios: list[Scenario], size: int, seed: int) -> list[Scenario]:
    """Each kind keeps its share, and a larger sample contains a smaller one."""
    if size >= len(scenarios):
        return scenarios
    strata = defaultdict(list)
    for scenario in scenarios:
        strata[scenario.kind].append((draw(seed, "sample", scenario.name), scenario.name))
    ranked = sorted(
        ((rank + 0.5) / len(stratum), lot, name)
        for stratum in strata.values()
        for rank, (lot, name) in enumerate(sorted(stratum))
    )
    chosen = {name for _, _, name in ranked[:size]}
    return [scenario for scenario in scenarios if scenario.name in chosen]
