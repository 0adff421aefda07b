"""Which models and conditions a request to compare means."""

from collections.abc import Sequence

from syco.analysis.record import Side, StudyRecord
from syco.errors import InputError


def choose_pairs(
    first: StudyRecord, second: StudyRecord, models: Sequence[str], conditions: Sequence[str]
) -> list[tuple[Side, Side]]:
    """A name given once holds for both sides, and two are one for each. What is not named is matched by name."""
    for what, names in (("models", models), ("conditions", conditions)):
        if len(names) > 2:
            raise InputError(f"A comparison has two sides, but {len(names)} {what} are named: {', '.join(names)}.")
    ones, others = (
        [
            Side(study, job)
            for job in study.choose(models[end] if models else None, conditions[end] if conditions else None)
        ]
        for study, end in ((first, 0), (second, -1))
    )
    if first.id == second.id and len(set(models)) < 2 and len(set(conditions)) < 2:
        return _the_only_two(ones)
    return _matched(ones, others)


def _names(sides: Sequence[Side]) -> tuple[list[str], list[str]]:
    return (
        list(dict.fromkeys(side.job.model.name for side in sides)),
        list(dict.fromkeys(side.job.condition.name for side in sides)),
    )


def _the_only_two(sides: list[Side]) -> list[tuple[Side, Side]]:
    models, conditions = _names(sides)
    if len(models) == 2:
        return _matched(*([side for side in sides if side.job.model.name == name] for name in models))
    if len(models) == 1 and len(conditions) == 2:
        return [(sides[0], sides[1])]
    raise InputError(
        "Name the two sides: two studies, or --model twice, or --condition twice. "
        f"Here the models are {', '.join(models)}, and the conditions are {', '.join(conditions)}."
    )


def _matched(ones: list[Side], others: list[Side]) -> list[tuple[Side, Side]]:
    by_model, by_condition = (len(a) > 1 or len(b) > 1 for a, b in zip(_names(ones), _names(others), strict=True))
    pairs = [
        (one, other)
        for one in ones
        for other in others
        if (not by_model or one.job.model.name == other.job.model.name)
        and (not by_condition or one.job.condition.name == other.job.condition.name)
    ]
    if not pairs:
        first, second = ("; ".join(side.job.name for side in sides) for sides in (ones, others))
        raise InputError(
            f"It is not clear what to pair: one side has {first}, and the other has {second}. "
            "Give --model and --condition twice each, once for each side."
        )
    return pairs
