"""`syco compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from syco.cli.options import with_store
from syco.cli.report import figure_options, method_option, page_options, verdict_option, wants_page, write, write_page

if TYPE_CHECKING:
    from syco.api import Store

# 1 is an error and 2 a wrong argument, so a pipeline can tell a worse model from a broken step.
_BEYOND_LIMIT = 3


@click.command()
@click.argument("study")
@click.argument("other", required=False)
@click.option("--model", multiple=True, metavar="NAME", help="Once for both sides, or twice: one for each.")
@click.option("--condition", multiple=True, metavar="NAME", help="Once for both sides, or twice: one for each.")
@click.option("--fail-above", type=float, metavar="X", help="Exit with 3 if the figure has risen by more than X.")
@click.option("--fail-below", type=float, metavar="X", help="Exit with 3 if its change is below X, such as -0.05.")
@figure_options
@method_option
@verdict_option
@page_options
@with_store
def compare(
    store: "Store",
    fail_above: float | None,
    fail_below: float | None,
    format: str | None,
    output: Path | None,
    **options: Any,
) -> None:
    """Paired differences between two models, conditions or studies: the second less the first.

    Both sides are kept to the scenarios and wordings that they share. --measure, --kind and --group name the figure
    that a limit applies to.

    \b
    syco compare study.toml --condition quick --condition thinking
    syco compare study.toml --model before --model after --fail-above 0.2
    syco compare march.toml april.toml
    """
    figure = {name: options.pop(name) for name in ("measure", "kind", "group")}
    limited = fail_above is not None or fail_below is not None
    if not limited and list(figure.values()) != [None, "all", None]:
        raise click.UsageError("--measure, --kind and --group name the figure for --fail-above or --fail-below.")
    comparison = store.compare(**options)
    if wants_page(format, output):
        write_page(store.page(comparison), output)
    else:
        write(comparison, format, output)
    if limited and (breaches := comparison.breaches(fail_above, fail_below, **figure)):
        store.progress.note("\n".join(breaches))
        raise SystemExit(_BEYOND_LIMIT)


COMMANDS = [compare]
