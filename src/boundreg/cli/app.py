"""The commands, by name."""

from typing import Annotated

import typer

from boundreg import __version__
from boundreg.cli.compare import compare
from boundreg.cli.effects import effective_dose, effects, means
from boundreg.cli.example import example
from boundreg.cli.fit import fit
from boundreg.cli.fit_many import fit_many
from boundreg.cli.predict import predict, probabilities
from boundreg.cli.tables import anova, score, table
from boundreg.cli.terminal import in_plain_words

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS = (
    *(fit, compare, table, means, effects, anova, effective_dose),
    *(predict, probabilities, score, fit_many, example),
)
for _command in _COMMANDS:
    app.command()(in_plain_words(_command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"boundreg {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Outlier-resistant regression for proportions, percentages and counts out of n.

    \b
    Try it:
      boundreg example rowers --output rowers.csv
      boundreg fit rowers.csv "Bfat ~ LBM" --bounds 0 100
    """
