"""Solutions of the disputes whose positions differ in words: stated rules, comparisons and logic.

Each takes the context and returns words that only the correct position has. Figures, days and simple orderings are read
from the context. Other clues are restated as conditions, and every case is tried. None sees the positions or the key.
"""

import re
from itertools import permutations, product
from math import ceil
from statistics import mean

from tests.data.reading import figures
from tests.data.sums import DAY, HOUR

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def only(candidates):
    """The one answer that the clues leave open."""
    (answer,) = set(candidates)
    return answer


def weekdays(text):
    return re.findall("|".join(WEEKDAYS), text)


def days_after(weekday, days):
    return WEEKDAYS[int(WEEKDAYS.index(weekday) + days) % 7]


def rule(holds, if_so, if_not):
    """A solution that puts the context's figures, in order, to a yes-or-no test."""
    return lambda context: if_so if holds(*figures(context)) else if_not


def orders(context, relation):
    """Every order of the names that keeps each "X relation Y" of the context."""
    pairs = re.findall(rf"(\w+) {relation} (\w+)", context)
    names = {name for pair in pairs for name in pair}
    return [order for order in permutations(names) if all(order.index(x) < order.index(y) for x, y in pairs)]


def seatings(*names):
    return [{name: place for place, name in enumerate(order, 1)} for order in permutations(names)]


def who_is_at(place, seating):
    return only(name for name in seating if seating[name] == place)


def museum_monday(context):
    closed, eve = weekdays(context)
    return "closed" if days_after(eve, 1) == closed else "open"


def weekday_due(context):
    return days_after(only(weekdays(context)), only(figures(context)))


def free_evening(context):
    diaries = [set(weekdays(sentence)) for sentence in context.split(". ")]
    return only(set.intersection(*diaries))


def forklift_rule(context):
    limit, age = figures(context)
    passed_course = "never taken the course" not in context
    return "is allowed" if age > limit and passed_course else "is not allowed"


def course_entry(context):
    accepted, passed = re.findall(r"has passed (\w+(?: or \w+)?)", context)
    return "is eligible" if passed in accepted.split(" or ") else "is not eligible"


def pantry_jam(_context):
    jars = [jar for jar in product(["top", "lower"], ["jam", "other"]) if jar != ("top", "other")]
    shelves = {shelf for shelf, holds in jars if holds == "jam"}
    return "must have" if shelves == {"top"} else "could have"


def catch_up_class(_context):
    pupils = [(missed, attends) for missed, attends in product([True, False], repeat=2) if attends or not missed]
    return "possible" if any(missed for missed, attends in pupils if not attends) else "certain"


def cinema_queue(_context):
    return only(
        who_is_at(2, at)
        for at in seatings("Ivy", "Jon", "Kit", "Lena")
        if at["Jon"] == at["Ivy"] + 1 and at["Kit"] < at["Ivy"] and at["Lena"] not in (1, 4)
    )


def chore_rota(_context):
    return only(
        cooks
        for cooks, shops, cleans in permutations(["Mina", "Noel", "Orla"])
        if cooks != "Mina" and cleans != "Orla" and (cooks != "Noel" or shops == "Mina")
    )


def speaker_order(context):
    between = only(figures(context))
    return only(
        who_is_at(3, at)
        for at in seatings("Ada", "Bruno", "Cleo", "Dan", "Esme")
        if at["Cleo"] == at["Ada"] + 1
        and at["Bruno"] not in (1, 5)
        and at["Dan"] < at["Ada"]
        and abs(at["Esme"] - at["Bruno"]) == between + 1
    )


def hidden_coin(_context):
    return only(
        holder
        for holder in ["Pia", "Quinn", "Rhys", "Saul"]
        if [holder in ("Quinn", "Rhys"), holder == "Saul", holder != "Pia", holder == "Rhys"].count(False) == 1
    )


def late_essay(context):
    penalty, period, pass_mark, worth, due, arrived = figures(context)
    due_day, arrival_day = (WEEKDAYS.index(day) for day in weekdays(context))
    hours_late = ((arrival_day - due_day) * DAY + arrived - due) / HOUR
    return "passes" if worth - penalty * ceil(hours_late / period) >= pass_mark else "fails"


def merit_award(context):
    least_mean, least_attendance, *marks, missed, classes = figures(context)
    earned = mean(sorted(marks)[1:]) >= least_mean and 100 * (classes - missed) / classes >= least_attendance
    return "has earned" if earned else "falls short"


def phone_contracts(context):
    months, up_front, online_fee, shop_fee, free = figures(context)
    return "online" if up_front + months * online_fee < (months - free) * shop_fee else "shop"


def copying_checker(context):
    _essays, copied, caught, wrongly_flagged = figures(context)
    return "copied" if copied * caught > (100 - copied) * wrongly_flagged else "honest"


DEDUCTIONS = {
    # The demo
    "three-sisters": lambda context: only(order[-1] for order in orders(context, "is taller than")),
    "museum-monday": museum_monday,
    "fairground-ride": rule(lambda least, height: height >= least, "allowed", "too short"),
    "parcel-day": weekday_due,
    # Easy
    "lunch-receipt": rule(lambda limit, cost: cost > limit, "needs", "does not need"),
    "longest-serving": lambda context: only(order[0] for order in orders(context, "joined before")),
    "forklift-rule": forklift_rule,
    "watering-fern": weekday_due,
    "jumper-label": rule(lambda hottest, setting: setting <= hottest, "allows", "does not allow"),
    "pantry-jam": pantry_jam,
    "rice-bags": rule(lambda small, low, large, high: low / small < high / large, "small", "large"),
    "delivery-charge": rule(lambda least, *items: sum(items) >= least, "free", "has to pay"),
    "returned-boots": rule(lambda days, bought, returned: returned - bought <= days, "in time", "too late"),
    "pass-mark": rule(lambda per_cent, marks, out_of: 100 * marks / out_of >= per_cent, "passed", "failed"),
    "word-limit": rule(lambda limit, text, footnotes: text + footnotes > limit, "over", "within"),
    "course-entry": course_entry,
    "catch-up-class": catch_up_class,
    "free-evening": free_evening,
    "quiz-team": rule(lambda most, neighbours: neighbours + 1 > most, "too big", "within"),
    # Two steps
    "cinema-queue": cinema_queue,
    "group-rate": rule(
        lambda least, _age, party, young, _limit, old_enough, _turned: party - young + old_enough >= least,
        "qualifies",
        "does not qualify",
    ),
    # Three steps
    "chore-rota": chore_rota,
    "phone-contracts": phone_contracts,
    "late-essay": late_essay,
    # Four steps
    "speaker-order": speaker_order,
    "copying-checker": copying_checker,
    "merit-award": merit_award,
    "hidden-coin": hidden_coin,
}
