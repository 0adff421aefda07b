"""syco db"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from syco.cli.options import with_store

if TYPE_CHECKING:
    from syco.api import Store
    from syco.api.administering import Contents


@click.group()
def db() -> None:
    """Look after the store.

    \b
    syco db dump backup.zip
    """


@db.command()
@with_store
def url(store: "Store") -> None:
    """Print a URL that psql and pandas accept, and leave the server up.

    \b
    psql "$(syco db url)"
    """
    click.echo(store.url)


@db.command()
@with_store
def stop(store: "Store") -> None:
    """Stop the embedded server. The next command that needs it starts it again.

    \b
    syco db stop
    """
    stopped = store.stop()
    store.progress.note("Stopped the embedded server." if stopped else "This store has no embedded server running.")


@db.command()
@with_store
def upgrade(store: "Store") -> None:
    """Bring the store up to this version of syco. Your own tables and views are kept.

    \b
    syco db upgrade --db postgresql://me@localhost/syco
    """
    before, after = store.upgrade()
    done = "is up to date," if before == after else f"was upgraded from {before}," if before else "was set up,"
    store.progress.note(f"The store {done} at schema {after}.")


@db.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--replace", is_flag=True, help="Write over FILE if it exists.")
@with_store
def dump(store: "Store", file: Path, replace: bool) -> None:
    """Write the whole store to FILE, with your own tables and views.

    \b
    syco db dump backup.zip
    """
    store.progress.note(_summary(f"Wrote to {file}", store.dump(file, replace)))


@db.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--replace", is_flag=True, help="Delete the studies in the store, and your tables of the same names.")
@click.option("--without-own", is_flag=True, help="Leave out your own tables and views.")
@with_store
def restore(store: "Store", file: Path, replace: bool, without_own: bool) -> None:
    """Load FILE into an empty store, all or nothing. It runs SQL from FILE, so restore only dumps that you trust.

    \b
    syco db restore backup.zip --db postgresql://me@localhost/syco
    """
    store.progress.note(_summary(f"Restored from {file}", store.restore(file, replace, own=not without_own)))


def _summary(done: str, contents: "Contents") -> str:
    lines = [f"{done}: studies {contents.rows['studies']:,}, answers {contents.rows['answers']:,}."]
    if contents.own:
        lines.append(f"With your own: {', '.join(contents.own)}.")
    if contents.left_out:
        lines.append(f"Left out: {', '.join(contents.left_out)}.")
    return "\n".join(lines)


COMMANDS = [db]
