import doctest
import importlib
import pkgutil

import jaxids


def test_the_examples_in_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = pkgutil.walk_packages(jaxids.data.__path__, "jaxids.data.")
    modules = [importlib.import_module(module.name) for module in found]
    results = [doctest.testmod(module, extraglobs={"jaxids": jaxids}) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
