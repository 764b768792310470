"""The list of figures, and their rendering to files."""

import io
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from symarc.errors import InputError, format_truncated
from symarc.io.files import PathLike, open_atomic, to_path
from symarc.pictures import grids, planes, vectors

FORMATS = ("png", "pdf", "svg")


class FigureSpec(NamedTuple):
    caption: str
    draw: Callable[[Figure], None]
    size_inches: tuple[float, float]


FIGURES = {
    2: FigureSpec(
        "The pendulum H = z²/2 − g² cos x, with g = 9.80665, and flows of (z, −g² sin x), as the "
        "caption prints them. In the sign convention of equation (5), that is the field of −H.",
        planes.draw_pendulum,
        (10, 3.9),
    ),
    4: FigureSpec(
        "The minimum free energy on one point, extended to P > 0. The flows follow its contours, "
        "and the one that starts at P = 1 stays there.",
        planes.draw_one_point_flows,
        (6.4, 4.8),
    ),
    5: FigureSpec(
        "The two parts of the field on three points, with arrows shortened by the stated factors.",
        vectors.draw_three_point_field,
        (10, 4.8),
    ),
    6: FigureSpec(
        "The normal model with datum 5, on 2,000 points: the paper's Euler scheme with step 0.001, "
        "the true flow, and the scheme's errors.",
        partial(grids.draw_location_model, "(5 - theta)**2/2 + log(2*pi)/2"),
        (10, 6),
    ),
    7: FigureSpec(
        "The Cauchy model with datum 5, on 2,000 points: the paper's Euler scheme with step 0.001, "
        "the true flow, and the scheme's errors.",
        partial(grids.draw_location_model, "log(1 + (5 - theta)**2) + log(pi)"),
        (10, 6),
    ),
}


def draw(number: int) -> Figure:
    """Return the paper's Figure `number`: 2, 4, 5, 6 or 7. It needs no display.

    >>> len(draw(5).axes)
    2
    """
    spec = FIGURES[validate_number(number)]
    figure = Figure(spec.size_inches, layout="constrained")
    spec.draw(figure)
    return figure


def save(number: int, path: PathLike, dpi: int = 150) -> None:
    """Write Figure `number` to `path` as PNG (at `dpi`), PDF or SVG, by its suffix.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     save(5, f"{directory}/field.svg")
    """
    image_format = validate_format(to_path(path).suffix.removeprefix("."))
    with open_atomic(path, "wb") as file:
        file.write(render_figure(number, image_format, dpi))


def render_figure(number: int, image_format: str, dpi: int) -> bytes:
    image = io.BytesIO()
    draw(number).savefig(image, format=image_format, dpi=dpi)
    return image.getvalue()


def validate_number(number: int) -> int:
    if not any(number == known for known in FIGURES):
        raise InputError(
            f"there is no figure {format_truncated(number)} to draw; choose from {[*FIGURES]} "
            "(Figures 1 and 3 are sketches)"
        )
    return number


def validate_format(image_format: str) -> str:
    if image_format.lower() not in FORMATS:
        raise InputError(
            f"{format_truncated(image_format)} is not a format for figures; use "
            f"{', '.join(FORMATS)}"
        )
    return image_format.lower()
