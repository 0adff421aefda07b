"""Solutions of the disputes whose positions differ in one figure.

Each takes every figure of the context, in the order in which they stand there, and returns the figure to be claimed.
None sees the positions or the key. Times of day are minutes past midnight.
"""

from itertools import count
from math import ceil
from statistics import mean

HOUR = 60
DAY = 24 * HOUR


def less(per_cent):
    return 1 - per_cent / 100


def more(per_cent):
    return 1 + per_cent / 100


def inclusive(first, last, step=1):
    return len(range(int(first), int(last) + 1, int(step)))


def fun_run(place):
    runners = [f"runner {number}" for number in range(1, int(place) + 1)]
    runners.insert(-1, "Callum")
    return runners.index("Callum") + 1


def tax_bands(free, low_rate, low_band, high_rate, income):
    taxed_low = min(income - free, low_band)
    return (taxed_low * low_rate + (income - free - taxed_low) * high_rate) / 100


def last_test(target, tests, taken, mean_so_far):
    return next(mark for mark in count() if (taken * mean_so_far + mark) / tests >= target)


def workshop_bill(kilowatts, hours, unit_pence, standing_pence, days):
    return days * (kilowatts * hours * unit_pence + standing_pence) / 100


def lawn_seed(length, width, patio_length, patio_width, grams, box_grams, box_price):
    area = length * width - patio_length * patio_width
    return ceil(area * grams / box_grams) * box_price


def catching_up(walk_start, walk_speed, rest, rest_start, ride_start, ride_speed):
    """Moves both along minute by minute."""
    walked = ridden = 0
    for minute in count(walk_start):
        if 0 < walked <= ridden:
            return minute
        if not rest_start <= minute < rest_start + rest:
            walked += walk_speed / HOUR
        if minute >= ride_start:
            ridden += ride_speed / HOUR
    return None


SUMS = {
    # The demo
    "bakery-rolls": lambda per_bag, bags: per_bag * bags,
    "ferry-crossing": lambda leaves, minutes: leaves + minutes,
    "sale-lamp": lambda price: price - price / 4,
    "flour-bag": lambda taken: 1000 - taken,
    "taxi-fare": lambda passengers, fare: fare / passengers,
    "bus-passengers": lambda aboard, off, on: aboard - off + on,
    # Easy
    "agenda-copies": lambda copies, pages: copies * pages,
    "paid-hours": lambda start, end, unpaid: (end - start) / HOUR - unpaid,
    "leave-left": lambda allowance, taken, booked: allowance - taken - booked,
    "training-session": lambda start, minutes: start + minutes,
    "invoice-run": inclusive,
    "sunday-roast": lambda minutes, out: out - minutes,
    "pancake-eggs": lambda serves, eggs, people: eggs * people / serves,
    "bedroom-carpet": lambda length, width: length * width,
    "fence-posts": lambda length, gap: inclusive(0, length, gap),
    "power-cut": lambda start, rise: start + rise,
    "change-due": lambda cost, note: note - cost,
    "coat-sale": lambda price, discount: price * less(discount),
    "gym-offer": lambda fee, months, free: fee * (months - free),
    "leftover-zloty": lambda rate, zloty: zloty / rate,
    "overdraft-cleared": lambda overdrawn, paid_in: paid_in - overdrawn,
    "mean-mark": lambda *marks: mean(marks),
    "set-text": lambda pages, daily: ceil(pages / daily),
    "extra-time": lambda minutes, extra: minutes * more(extra),
    "online-lecture": lambda start, behind: start - behind * HOUR,
    "dumpling-night": lambda dumplings, guests: dumplings / (guests + 1),
    "hostel-nights": lambda arrive, leave: leave - arrive,
    "cars-to-coast": lambda people, seats: ceil(people / seats),
    "pen-pal-age": lambda rosa_then, pal_then, rosa_now: pal_then + rosa_now - rosa_then,
    "fun-run": fun_run,
    "settling-up": lambda tom_owes, asha_owes: tom_owes - asha_owes,
    # Two steps
    "staff-numbers": lambda staff, rise, fall: staff * more(rise) * less(fall),
    "broken-press": lambda presses, hours, working: presses * hours / working,
    "paint-tins": lambda area, coats, per_tin: ceil(area * coats / per_tin),
    "fast-clock": lambda fast, shown, minutes: shown - fast + minutes,
    "price-before-tax": lambda price, tax: price / more(tax),
    "voucher-order": lambda price, discount, voucher: price * less(discount) - voucher,
    "weighted-module": lambda weight, coursework, exam: coursework * weight / 100 + exam * less(weight),
    "band-and-choir": lambda pupils, band, choir, neither: band + choir - (pupils - neither),
    # Three steps
    "overtime-pay": lambda rate, standard, times, hours: rate * (standard + times * (hours - standard)),
    "night-flight": lambda leaves, hours, minutes, ahead: (leaves + (hours + ahead) * HOUR + minutes) % DAY,
    "leaky-pool": lambda capacity, already, hose, leak: (capacity - already) / (hose - leak),
    "tax-bands": tax_bands,
    "last-test": last_test,
    "lake-ride": lambda distance, out, back: 2 * distance / (distance / out + distance / back),
    "cabin-costs": lambda ravi, sam, tess, people: ravi - (ravi + sam + tess) / people,
    # Four steps
    "launch-schedule": lambda design, build, manual, testing, translation, packing: (
        design + max(build + testing, manual + translation) + packing
    ),
    "workshop-bill": workshop_bill,
    "lawn-seed": lawn_seed,
    "mug-stall": lambda bought, cost, stall, sold, price: (
        sold * price + (bought - sold) * price / 2 - bought * cost - stall
    ),
    "stolen-bicycle": lambda yearly, excess, price, months: price * less(yearly * (months // 12)) - excess,
    "catching-up": catching_up,
}
