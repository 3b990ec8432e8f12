from importlib import import_module

import pytest

from headrace.model.loading import component_names
from tests.conformance.harness import assert_has_harness


@pytest.mark.parametrize("kind", ["sinks", "sources", "filters"])
def test_a_new_component_is_found_and_its_author_is_told_what_to_write(tmp_path, monkeypatch, kind):
    (tmp_path / "pigeon").mkdir()
    (tmp_path / "pigeon/config.py").touch()
    package = import_module(f"headrace.{kind}")
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
    assert "pigeon" in component_names(kind)
    with pytest.raises(AssertionError, match=rf"Write tests/conformance/{kind}/pigeon.py with HARNESSES = .*table="):
        assert_has_harness(kind, "pigeon")
