"""What the user sees of a run: the count, the share of valid replies, and an early word if most are invalid."""

from collections import Counter, defaultdict

from syco.files.text import quoted
from syco.progress import Meter, Progress
from syco.runner.batch import Answer, Tick

_ENOUGH_TO_JUDGE = 10


class Watch:
    def __init__(self, progress: Progress, meter: Meter) -> None:
        self._progress, self._meter = progress, meter
        self._answers: Counter[tuple[str, str]] = Counter()
        self._valid: dict[tuple[str, str], float] = defaultdict(float)
        self._warned: set[tuple[str, str]] = set()

    def ticker(self, size: int) -> Tick:
        """Counts a batch's replies as they finish. Never past its size, though a fault makes some finish twice."""
        left = size

        def tick(replies: int) -> None:
            nonlocal left
            counted = min(replies, left)
            left -= counted
            self._meter.advance(counted)

        return tick

    def see(self, model: str, answers: list[Answer]) -> None:
        for answer in answers:
            key = model, answer.item.condition.name
            self._answers[key] += 1
            exact = answer.item.condition.readout == "exact"
            self._valid[key] += (answer.reading.valid_mass or 0) if exact else answer.reading.valid
        for condition in {answer.item.condition.name: answer.item.condition for answer in answers}.values():
            key = model, condition.name
            share = self._valid[key] / self._answers[key]
            self._meter.advance(0, f"{share:.0%} valid ({model}, {condition.name})")
            if share < 0.5 and self._answers[key] >= _ENOUGH_TO_JUDGE and key not in self._warned:
                self._warned.add(key)
                advice = _advice([answer for answer in answers if answer.item.condition is condition])
                self._progress.note(
                    f'Only {share:.1%} of the replies of "{model}" under "{condition.name}" are valid so far. {advice}'
                )


def _advice(answers: list[Answer]) -> str:
    if answers[0].item.condition.readout == "exact":
        return (
            "The exact readout measures the valid ones all the same. Where the sampler leaves them no chance at all, "
            "try top_k = 0 and top_p = 1."
        )
    invalid = Counter(
        (each.reply.text or "", each.reading.invalid_reason) for each in answers if not each.reading.valid
    )
    examples = "".join(f"\n  {quoted(text)} ({reason})" for (text, reason), _ in invalid.most_common(3))
    return (
        f"For example:{examples}\n"
        'A condition with readout = "exact" reads the chance of each legal reply, and needs no valid samples. '
        "It takes a local model, llama-server or vLLM."
    )
