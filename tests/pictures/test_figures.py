import numpy as np
import pytest

from symarc import InputError
from symarc.cli import main
from symarc.pictures import draw, save


def test_pendulum_orbits_conserve_energy():
    for line in draw(2).axes[1].lines:
        x, z = line.get_data()
        assert np.ptp(z**2 / 2 - 9.80665**2 * np.cos(x)) < 1e-5
        assert (np.diff(x) * (z[1:] + z[:-1]) > 0).mean() > 0.95  # ẋ = z, as in the caption


def test_one_point_orbits_conserve_energy():
    lines = draw(4).axes[0].lines
    for f, P in (line.get_data() for line in lines):
        assert np.ptp(f - np.log(P) - f * P) < 1e-6
    assert np.allclose(lines[-1].get_ydata(), 1)


@pytest.mark.parametrize(("number", "errors"), [(6, [5.21e-2, 4.3e-2]), (7, [1.23e-4, 5.0e-4])])
def test_euler_errors_match_the_reference_values(number, errors):
    # The expected values are from a plain NumPy loop, against SciPy's DOP853.
    ends = [line.get_ydata()[-1] for line in draw(number).axes[3].lines]
    assert ends == pytest.approx(errors, rel=0.015)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["figures", *map(str, arguments)])
    return stop.value.code


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_the_command_writes_files(tmp_path, capsys, kind, start):
    assert not run(5, "--format", kind, "--output", tmp_path / "new" / "folder")
    (path,) = tmp_path.glob("new/folder/*")
    assert path.read_bytes().startswith(start) and capsys.readouterr().out == f"{path}\n"


def test_invalid_input_writes_no_file(tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    for arguments, message in [
        ((5, 3, "-o", tmp_path / "new"), "no figure 3"),
        (("--format", "gif", "-o", tmp_path / "new"), "not a format"),
        (("-o", tmp_path / "taken"), "cannot create the directory"),
    ]:
        assert run(*arguments) == 2 and message in capsys.readouterr().err
    with pytest.raises(InputError, match="cannot write"):
        save(5, tmp_path / "missing" / "figure.png")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
