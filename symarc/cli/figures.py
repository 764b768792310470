"""symarc figures: draw the paper's figures."""

from pathlib import Path
from typing import Annotated

import typer

from symarc.cli.paths import validate_output_paths
from symarc.errors import InputError
lazy from symarc.pictures import catalogue


def figures(
    numbers: Annotated[
        list[int] | None,
        typer.Argument(metavar="[NUMBER]...", help="Which of 2, 4, 5, 6 and 7; all by default."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIRECTORY", help="Created if it is missing.")
    ] = Path("figures"),
    image_format: Annotated[str, typer.Option("--format", metavar="png|pdf|svg")] = "png",
    dpi: Annotated[int, typer.Option(min=20, max=1_200, help="Dots per inch, for png.")] = 150,
) -> None:
    """Draw the paper's figures from its settings, as figure-2.png and so on.

    Figures 6 and 7 also show the true flow, and the error of the paper's Euler scheme.

    \b
    Examples:
      symarc figures
      symarc figures 6 7 --format pdf --output plots
    """
    selected_numbers = dict.fromkeys(map(catalogue.validate_number, numbers or catalogue.FIGURES))
    image_format = catalogue.validate_format(image_format)
    output_directory = output.expanduser()
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the directory {output}: {error.strerror}; give another with --output"
        ) from None
    paths = {
        number: output_directory / f"figure-{number}.{image_format}" for number in selected_numbers
    }
    validate_output_paths(("the figure", path) for path in paths.values())
    for number, path in paths.items():
        catalogue.save(number, path, dpi)
        typer.echo(path)
