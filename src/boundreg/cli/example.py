"""`boundreg example`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

import boundreg as br
from boundreg.atomic import open_descriptor, replacing
from boundreg.cli import options as o
from boundreg.cli.output import check_outputs
from boundreg.errors import InputError
from boundreg.io.suffixes import CSV


def example(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Without it, the names are listed.")
    ] = None,
    output: o.Output = None,
) -> None:
    """Print an example table as CSV, or copy it to a file."""
    if name is None:
        if output is not None:
            raise InputError(f"Name the table to copy: {', '.join(br.datasets.names())}.")
        print("\n".join(br.datasets.names()))
        return
    source = br.datasets.path(name)
    if output is None:
        sys.stdout.write(source.read_text("utf-8"))
        return
    check_outputs({"--output": (output, CSV)}, [source])
    content = source.read_bytes()
    # Unlike a result, a file of this name may well be the user's own data.
    existing = Path(os.path.expanduser(output))
    if os.path.isfile(existing) and open_descriptor(existing) is None:
        with open(existing, "rb") as stream:
            if stream.read(len(content) + 1) not in (content, b""):
                raise InputError(f"{output} exists, with other content. Choose another name.")
    with replacing(output) as temporary:
        temporary.write_bytes(content)
