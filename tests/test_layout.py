"""Rules for the tests themselves."""

import ast
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent


def imported_names(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module or ''}.{alias.name}" for alias in node.names)


def test_nothing_imports_a_test_module():
    test_modules = {file.stem for file in TESTS.rglob("test_*.py")}
    imports = [
        f"{file.relative_to(TESTS)} imports {name}"
        for file in TESTS.rglob("*.py")
        for name in imported_names(file)
        if test_modules & set(name.split("."))
    ]
    assert imports == [], "Move what they share into a module whose name does not begin with test_."


def test_each_folder_of_the_functions_tests_is_named_for_one_of_its_packages():
    def folders(parent, pattern):
        return {file.parent.name for file in parent.glob(f"*/{pattern}")}

    packages = folders(TESTS.parent / "functions/headrace", "__init__.py")
    assert folders(TESTS / "function", "test_*.py") - packages == set()


def test_a_run_without_the_shared_folder_says_what_it_skipped(tmp_path):
    tests = tmp_path / "project/tests"
    tests.mkdir(parents=True)
    for name in ("conftest.py", "public_samples.py"):
        (tests / name).write_text((TESTS / name).read_text())
    (tests / "test_it.py").write_text(
        "import pytest\nfrom tests.public_samples import needs_shared\n"
        "@needs_shared('samples')\n@pytest.mark.parametrize('n', range(3))\ndef test_it(n): pass"
    )
    run = subprocess.run([sys.executable, "-m", "pytest"], cwd=tests.parent, capture_output=True, text=True, check=True)
    assert "3 in tests/test_it.py: needs samples from ../shared" in run.stdout
