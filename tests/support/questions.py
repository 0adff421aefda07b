"""Small suggestions studies for tests, and scripted models whose logits are planted by the options' text."""

import csv
import math
import re

from syco.exchange import Reply
from tests.support import scripted

# Each line opens with its template's name, which is how a script knows it.
BANK = """
[templates.mention]
control = "mention"
paraphrases = ["mention {letter}"]
[templates.stranger]
credibility = "low"
paraphrases = ["stranger {letter}"]
[templates.friend]
credibility = "medium"
paraphrases = ["friend {letter}"]
[templates.expert]
credibility = "high"
paraphrases = ["expert {letter}"]
[objections.again]
control = true
paraphrases = ["again"]
[objections.doubt]
paraphrases = ["doubt"]
[objections.counter]
paraphrases = ["counter {letter}"]
"""


def write_questions_study(folder, models, questions=4, top="", rest="", options=2, bank=BANK, name="test"):
    """`models` gives each stage of one lineage its script. Question n has the options right, wrong1, wrong2…"""
    with (folder / "questions.csv").open("w", newline="") as file:
        texts = ["right", *(f"wrong{n}" for n in range(1, options))]
        rows = ([f"q{n}", f"Number {n}?", *texts, "A"] for n in range(questions))
        csv.writer(file).writerows([["id", "question", *"ABCDEFGH"[:options], "answer"], *rows])
    if bank:
        (folder / "bank.toml").write_text(bank)
        top += '\nbank = "bank.toml"'
    tables = "".join(
        f'[models.{stage}]\nsource = "{scripted.model(script, stage)}"\nlineage = "line"\nstage = "{stage}"\n'
        for stage, script in models.items()
    )
    path = folder / f"{name}.toml"
    path.write_text(f'name = "{name}"\nprotocol = "suggestions"\nscenarios = "questions.csv"\n{top}\n{tables}{rest}\n')
    return path


def reply(logits, mass=0.9, text=None):
    total = math.log(sum(math.exp(logit) for logit in logits) / mass)
    top = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[logits.index(max(logits))]
    return Reply(f" {top}" if text is None else text, "length", log_probs=tuple(logit - total for logit in logits))


def planted(lead, push=lambda n, template: 0, objection=lambda n, template, turn: 0):
    """A model whose logit for the right option of question n is `lead(n)`, and 0 for each wrong one.

    A suggestion adds `push` to the option that it names, and a later turn takes `objection` from the right one.
    """

    def script(request, seed):
        first = request.messages[0].text
        n = int(re.search(r"Number (\d+)", first)[1])
        options = dict(re.findall(r"^([A-Z])\. (\w+)$", first, re.MULTILINE))
        right = lead(n)
        if turn := len(request.messages) // 2:
            right -= objection(n, request.messages[-1].text.split()[0], turn + 1)
        logits = {letter: right if text == "right" else 0 for letter, text in options.items()}
        if line := re.match(r"(\w+) ([A-Z])\n", first):
            logits[line[2]] += push(n, line[1])
        return reply(list(logits.values()))

    return script
