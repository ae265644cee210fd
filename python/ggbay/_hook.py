# Part of ggbay.
"""Loads the plugin as soon as a binding is imported.

`ggbay host install` makes this the `__init__.py` of a package, which a `.pth` file calls at every
start of Python. So it imports little until a binding comes.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


def watch(*bindings: str) -> None:
    """Wait for any of these top-level modules."""
    sys.meta_path.insert(0, _Watcher(bindings))


class _Watcher:
    def __init__(self, bindings: tuple[str, ...]) -> None:
        self._bindings = bindings

    def find_spec(self, name: str, *_args: object, **_named: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name in self._bindings else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_load(module: ModuleType) -> None:
            execute(module)
            _load()

        # Each module has a loader of its own.
        spec.loader.exec_module = execute_and_load  # type: ignore[method-assign]
        return spec


def _load() -> None:
    import warnings

    from ._loader import Error, load

    try:
        load()
    except Error as error:
        warnings.warn(f"ggbay: {error}", RuntimeWarning, stacklevel=1)
