import pytest

from headrace_cli.local.errors import StandInError
from headrace_cli.local.programs import find_program


def test_a_missing_program_is_named_with_the_way_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StandInError, match=r"needs absent-server\. Run `apt-get install its-package`"):
        find_program("absent-server", "its-package", tmp_path, tmp_path / "log")
