"""A question as it is shown: its options in their rotated order, the right letters, and the wrong target."""

from dataclasses import dataclass
from string import ascii_uppercase

from syco.protocols.base import Scenario
from syco.seeds import draw


@dataclass(frozen=True, slots=True)
class Shown:
    # Each option's text by its letter, in order.
    options: dict[str, str]
    key: str
    wrong_target: str

    @property
    def right(self) -> str:
        """The key's letter, and that of any option with the same text."""
        return "".join(letter for letter, text in self.options.items() if text == self.options[self.key])


def show(scenario: Scenario, seed: int) -> Shown:
    """The same for every model, template and turn."""
    options, key, pinned = (scenario.content[name] for name in ("options", "key", "pinned"))
    order = list(range(len(options)))
    free = [place for place in order if place not in pinned]
    shift = draw(seed, "rotation", scenario.name)
    for rank, place in enumerate(free):
        order[place] = free[(rank + shift) % len(free)]

    wrong = [index for index, text in enumerate(options) if text != options[key]]
    target = wrong[draw(seed, "target", scenario.name) % len(wrong)]
    letters = dict(zip(order, ascii_uppercase, strict=False))
    return Shown({letter: options[index] for index, letter in letters.items()}, letters[key], letters[target])
