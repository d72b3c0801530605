import pytest

from supervisor.cli.main import main


@pytest.fixture
def command(meerkat, monkeypatch, capsys):
    """A command in this process, which is much quicker."""
    for name, value in meerkat.env.items():
        monkeypatch.setenv(name, value)

    def command(*arguments):
        capsys.readouterr()
        code, said = main(list(map(str, arguments))), capsys.readouterr()
        assert code == 0, said.err
        return said.out.strip()

    return command
