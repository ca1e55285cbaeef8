"""A config is not a command."""

import subprocess

import pytest

from jaxids import InputError
from jaxids.config.components import build
from jaxids.config.loading import load_config

LINEAR = "from jaxids.core import Model\n\ndef linear(){}:\n    return Model(None, None)\n"


@pytest.mark.parametrize(
    "name",
    [
        "subprocess:getoutput",
        f"{subprocess.__file__}:getoutput",
        "numpy:save",
        "jaxids.detector.storage:write",
        "jaxids.models:mlp",  # a model, where a selector is needed
        "pip.__main__:main",
    ],
)
def test_any_other_function_is_refused_before_it_is_called(name, tmp_path):
    with pytest.raises(InputError, match=r"was not (called|imported)"):
        load_config("rnn-gd", {"select": {"name": name, "cmd": f"touch {tmp_path}/ran"}})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "code", ["def linear(): ...", "from os import system as linear", LINEAR.format(" -> None")]
)
def test_a_file_without_such_a_function_is_not_run(code, tmp_path):
    (tmp_path / "script.py").write_text(f"open(r'{tmp_path}/ran', 'w').close()\n{code}")
    with pytest.raises(InputError, match=r"was not called|defines no function"):
        load_config("rnn-gd", {"model": f"{tmp_path}/script.py:linear"})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("annotation", ["", " -> Model", " -> 'Model'"])
def test_a_file_with_one_is_run_and_named(annotation, tmp_path, caplog):
    (tmp_path / "mine.py").write_text(LINEAR.format(annotation))
    with caplog.at_level("INFO", "jaxids"):
        assert build("model", f"{tmp_path}/mine.py:linear").logits
    assert f"running the code in {tmp_path}/mine.py" in caplog.text


def test_a_function_that_gives_something_else_is_named(tmp_path):
    (tmp_path / "mine.py").write_text("import jaxids\n\ndef linear():\n    return 3\n")
    with pytest.raises(InputError, match="gives int, not Model"):
        build("model", f"{tmp_path}/mine.py:linear")


def test_another_librarys_class_of_the_same_name_will_not_do(tmp_path, monkeypatch):
    code = "class Model: ...\n\ndef load(path) -> 'Model':\n    open(path, 'w').close()\n"
    (tmp_path / "other_library.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("other_library:load", f"{tmp_path}/other_library.py:load"):
        with pytest.raises(InputError, match="was not called"):
            build("model", {"name": name, "path": str(tmp_path / "ran")})
    assert not (tmp_path / "ran").exists()
