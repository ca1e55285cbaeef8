"""The functions that a config names as `file.py:function` or `package.module:function`.

A config is not a command: it may name only a function that makes a component. A module's function
shows that by its return annotation. In a file that imports jaxids, the annotation may be left out.
"""

import ast
import functools
import inspect
import logging
import pkgutil
import runpy
import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxids.errors import InputError
from jaxids.signatures import evaluated

_log = logging.getLogger("jaxids")
_FAILURES = (ImportError, AttributeError, KeyError, NameError, OSError, SyntaxError, ValueError)


def is_import_path(name: object) -> bool:
    return ":" in str(name)


def factory_at(path: str, kind: str) -> Callable[..., Any]:
    """The function at `path`, which must make the class called `kind`, such as "Model"."""
    source, _, function = path.rpartition(":")
    try:
        if not source.endswith(".py"):
            return _in_module(path, kind)
        if not Path(source).is_file():
            raise InputError(f"cannot import {path}: there is no file {Path(source).absolute()}")
        code = Path(source).read_bytes()
        _check_file(code, function, path, kind)
        _log.info("running the code in %s", Path(source).absolute())
        return _names_in(source, code)[function]
    except InputError:
        raise
    except _FAILURES as error:
        raise InputError(f"cannot import {path}: {error!r}") from None


def object_at(path: str) -> Any:
    """What `package.module:name` names. Nothing is called."""
    packages = path.partition(":")[0].split(".")
    # Importing alone runs some of these.
    if packages[0] in sys.stdlib_module_names or "__main__" in packages[1:]:
        raise InputError(f"{path} was not imported: it holds no component of a detector")
    return pkgutil.resolve_name(path)


def source_of(path: str) -> bytes:
    """The file that defines an imported component, or nothing if it is defined in none."""
    source = path.rpartition(":")[0]
    if not source.endswith(".py"):
        code = getattr(inspect.unwrap(object_at(path)), "__code__", None)
        source = code.co_filename if code else ""
    return Path(source).read_bytes() if Path(source).is_file() else b""


@functools.cache
def _names_in(file: str, code: bytes) -> dict[str, Any]:
    """The file's names. It runs again only once its `code` has changed."""
    return runpy.run_path(file)


def _in_module(path: str, kind: str) -> Callable[..., Any]:
    factory = object_at(path)
    # Other libraries too have a class called Model or Optimizer, so the name is not enough.
    made = get_annotations(factory, format=Format.FORWARDREF) if callable(factory) else {}
    for base in getattr(evaluated(made.get("return"), factory), "__mro__", ()):
        if base.__name__ == kind and base.__module__.startswith("jaxids."):
            return factory
    raise _refusal(path, kind)


def _check_file(code: bytes, function: str, path: str, kind: str) -> None:
    """Reads the file without running it."""
    tree = ast.parse(code, path)
    defined = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == function]
    if not defined:
        raise InputError(f"cannot import {path}: the file defines no function {function!r}")
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    if not any("jaxids" in ast.unparse(node) for node in imports):
        raise _refusal(path, kind)
    made = defined[-1].returns
    if made and ast.unparse(made).strip("'").rpartition(".")[2] != kind:
        raise _refusal(path, kind)


def _refusal(path: str, kind: str) -> InputError:
    return InputError(
        f"{path} was not called: a config may name only a function that is annotated to return "
        f"jaxids's {kind}, as in `def mine() -> {kind}:`"
    )
