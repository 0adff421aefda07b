"""`syco check`."""

import click


@click.command()
@click.argument("model")
@click.option("--served-name", metavar="NAME", help="For a server: which of its models to ask.")
def check(model: str, served_name: str | None) -> None:
    """Say whether a model can be measured, and with which settings. Exits with 1 if it cannot.

    MODEL is a GGUF file, a checkpoint folder, a hub repository or a server's URL.

    \b
    syco check my.gguf
    syco check HuggingFaceTB/SmolLM2-135M-Instruct
    """
    from syco.api import check_model
    from syco.cli.terminal import TerminalProgress

    result = check_model(model, served_name, TerminalProgress())
    click.echo(result.summary())
    raise SystemExit(0 if result.conditions else 1)


COMMANDS = (check,)
