"""Numbers that the environment can set."""

import os

from syco.errors import InputError


def whole_number(variable: str, default: int, most: int = 1_000_000) -> int:
    value = os.environ.get(variable, "").strip()
    if value and not (value.isdecimal() and 0 < int(value) <= most):
        raise InputError(f'{variable} is "{value}". Set it to a whole number from 1 to {most:,}, or unset it.')
    return int(value or default)
