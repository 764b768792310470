import pytest

from symarc.cli import main


@pytest.fixture
def symarc(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split() if isinstance(line, str) else line)
        printed = capsys.readouterr()
        assert stop.value.code == status, printed
        return printed.out if status == 0 else printed.out + printed.err

    return run
