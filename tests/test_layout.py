"""Test modules stand alone. What they share lives in helper modules."""

import re

from tests.kit import ROOT


def test_nothing_imports_a_test_module():
    importing = re.compile(r"\b(?:from|import) (?:tests|\.)[\w.]*(?: import [\w, ]*)?\btest_\w+")
    files = [*ROOT.glob("tests/**/*.py"), *ROOT.glob("benchmarks/**/*.py")]
    assert [file.name for file in files if importing.search(file.read_text("utf-8"))] == []
