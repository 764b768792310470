"""The result of a sweep."""

from collections.abc import Iterable, Mapping

lazy import xarray

from symarc.io.files import PathLike, get_run_format, open_atomic
from symarc.reference.sweeps.attempt import Attempt
from symarc.reference.sweeps.files import read_sweep, write_sweep
from symarc.reference.sweeps.tables import build_dataset, write_table
from symarc.settings import use_numpy_defaults_in_methods


@use_numpy_defaults_in_methods
class Sweep(list[Attempt]):
    """The list of attempts that `sweep` returns, failures included.

    Args:
        attempts: The runs, in order.
        call: The Hamiltonian, the times and the options as JSON values, for the saved file.

    >>> from symarc import Hamiltonian, State, sweep
    >>> H = Hamiltonian("-c*Expect(f)", P="positive", c="positive")
    >>> sweep(H, State([1], [1]), 1, {"c": [1, 2, -1]})
    <Sweep: 3 runs over c, 1 failed>
    """

    def __init__(
        self, attempts: Iterable[Attempt] = (), call: Mapping[str, object] = frozendict()
    ) -> None:
        super().__init__(attempts)
        self.call = dict(call)

    def save(self, path: PathLike) -> None:
        """Write every run to `path` as lossless JSON, or as a table if the name ends in .csv.

        >>> from symarc import State, minimum_free_energy, sweep
        >>> sweep(minimum_free_energy(), [State([2, 1]), State([3, 1])], 1).save("sweep.json")
        """
        if get_run_format(path) == "csv":
            self.to_csv(path)
        else:
            write_sweep(path, self.call, self)

    @classmethod
    def load(cls, path: PathLike) -> Sweep:
        """Read the saved sweep or the checkpoint at `path`. An unfinished run counts as failed.

        >>> from symarc import State, minimum_free_energy, sweep
        >>> sweep(minimum_free_energy(), State([2, 1]), 1).save("sweep.json")
        >>> Sweep.load("sweep.json")[0].run.P[-1].round(3)
        array([0.292, 0.708])
        """
        return cls(*read_sweep(path))

    def to_csv(self, path: PathLike) -> None:
        """Write a table to `path`, with a row for each run, time and point, and every digit.

        Each parameter is a column. A failed run has one row, with its message under `error`.

        >>> from symarc import State, minimum_free_energy, sweep
        >>> sweep(minimum_free_energy(), State([2, 1]), 1).to_csv("sweep.csv")
        """
        with open_atomic(path) as file:
            write_table(self, file)

    def to_xarray(self) -> xarray.Dataset:
        """Return f, P and the energy in float64, over `run`, `t` and `point`.

        Each parameter is a coordinate over `run`. A failed run is NaN, and has `ok` false and its
        message in `error`. It needs the extra `symarc[arviz]`.

        >>> from symarc import Hamiltonian, State, sweep
        >>> H = Hamiltonian("-c*Expect(f)", P="positive", c="positive")
        >>> dataset = sweep(H, State([1], [1]), 1, {"c": [1, 2, -1]}).to_xarray()
        >>> dataset.f.sel(t=1, point=0).values.round(3)
        array([2.718, 7.389,   nan])
        """
        return build_dataset(self)

    def __repr__(self) -> str:
        names = ", ".join(dict.fromkeys(name for attempt in self for name in attempt.values))
        runs = "1 run" if len(self) == 1 else f"{len(self):,} runs"
        failure_count = sum(not attempt.ok for attempt in self)
        return f"<Sweep: {runs}{names and f' over {names}'}, {failure_count:,} failed>"
