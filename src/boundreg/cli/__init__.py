"""The command line. Each command imports the numerical stack when it runs, so `--help` is quick."""

import sys
from collections.abc import Sequence

from boundreg.cli.terminal import INTERRUPTED, prepare_streams


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    prepare_streams()
    try:
        from boundreg.cli.app import app

        # On Windows a formula's ~ and * would be expanded, as if it named files.
        app(args=arguments, prog_name="boundreg", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
