# Part of ggbay.
"""Hands the plugin to each ggml in this process."""

from __future__ import annotations

import ctypes
import importlib
import os
import sys
import threading
from ctypes import c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

# The extension that every copy of the plugin answers to.
_MARK = b"ggbay:ggbay:OpenCL"
# ggml's list of backends has no lock.
_LOCK = threading.Lock()


class Error(RuntimeError):
    """The devices could not be offered. The binding still works without them."""


def plugin_path() -> Path:
    """Give the plugin's file, as `GGML_BACKEND_PATH` would name it."""
    names = {"win32": "ggml-opencl-ggbay.dll"}
    return Path(__file__).with_name("lib") / names.get(sys.platform, "libggml-opencl-ggbay.so")


def load() -> list[str]:
    """Register the OpenCL devices with every ggml binding that is imported, and name them.

    Call it after importing the binding and before loading a model. A second call changes nothing,
    except for a binding that was imported in between.

    Raises:
        Error: if no binding is imported, if the plugin declines its ggml, or if there is no device.
    """
    if "pywhispercpp" in sys.modules:
        # The package loads its ggml only with its submodules.
        importlib.import_module("_pywhispercpp")
    devices: list[str] = []
    failures: list[str] = []
    with _LOCK:
        for ggml in _ggmls():
            try:
                devices += ggml.load()
            except Error as error:
                failures.append(str(error))
    if not devices:
        raise Error(
            "; ".join(failures)
            or "no ggml is loaded: import a binding such as llama_cpp or pywhispercpp, and then "
            "call ggbay.load(). If you have, that binding does not export ggml's functions"
        )
    return list(dict.fromkeys(devices))


class _Ggml:
    """One ggml's registry of backends."""

    def __init__(self, library: ctypes.CDLL, file: str) -> None:
        self._library, self._file = library, file
        # Windows does not look for a symbol in a library's dependencies.
        beside = (it for it in _loaded_files() if Path(it).parent == Path(file).parent)
        self._cores = [_open(it) for it in beside if Path(it).match("*ggml-base*.dll")]

    def _call(self, name: str, result: type[Any] | None, *args: object) -> Any:
        name = f"ggml_backend_{name}"
        holders = (it for it in (self._library, *self._cores) if hasattr(it, name))
        function = getattr(next(holders, self._library), name)
        function.restype = result
        return function(*args)

    def _ours(self) -> c_void_p | None:
        for index in range(self._call("reg_count", c_size_t)):
            backend = c_void_p(self._call("reg_get", c_void_p, c_size_t(index)))
            if self._call("reg_get_proc_address", c_void_p, backend, _MARK):
                return backend
        return None

    def load(self) -> list[str]:
        # llama.cpp looks for its CPU backend only while the registry is empty.
        for folder in (None, os.fsencode(Path(self._file).parent)):
            if self._call("reg_count", c_size_t) == 0:
                self._call("load_all_from_path", None, folder)
        if not self._ours():
            self._call("load", c_void_p, os.fsencode(plugin_path()))
        backend = self._ours()
        if not backend:
            raise Error(
                f"the plugin did not start in the ggml of {self._file}: the reason is on standard "
                "error, and `ggbay host list` has the remedy"
            )
        count = self._call("reg_dev_count", c_size_t, backend)
        if count == 0:
            raise Error("there is no OpenCL device: `ggbay doctor` says why")
        devices = (self._call("reg_dev_get", c_void_p, backend, c_size_t(i)) for i in range(count))
        return [self._call("dev_name", c_char_p, c_void_p(device)).decode() for device in devices]


def _ggmls() -> list[_Ggml]:
    """Find each ggml once. Bindings open theirs privately, and wheels rename it."""
    found: dict[int | None, _Ggml] = {}
    # A library answers for its dependencies too, so those that are named for ggml come first.
    for file in sorted(_loaded_files(), key=lambda file: "ggml" not in Path(file).name):
        try:
            library = _open(file)
            address = ctypes.cast(library["ggml_backend_load"], c_void_p).value
        except (OSError, AttributeError):
            continue
        if address not in found:
            found[address] = _Ggml(library, file)
    return list(found.values())


def _open(file: str) -> ctypes.CDLL:
    return ctypes.CDLL(file, mode=getattr(os, "RTLD_NOLOAD", 0))


def _loaded_files() -> list[str]:
    if sys.platform == "win32":
        system = ctypes.WinDLL("kernel32")
        modules, used = (c_void_p * 4096)(), ctypes.c_uint32()
        system.K32EnumProcessModules(
            c_void_p(-1), modules, ctypes.sizeof(modules), ctypes.byref(used)
        )
        name, files = ctypes.create_unicode_buffer(1 << 15), []
        for module in modules[: used.value // ctypes.sizeof(c_void_p)]:
            system.GetModuleFileNameW(c_void_p(module), name, len(name))
            files.append(name.value)
        return files
    if sys.platform == "darwin":
        system = ctypes.CDLL(None)
        system._dyld_get_image_name.restype = c_char_p
        names = map(system._dyld_get_image_name, range(system._dyld_image_count()))
        return [os.fsdecode(name) for name in names if name]
    # The fields are addresses, rights, offset, device, inode and path.
    rows = (line.split(maxsplit=5) for line in Path("/proc/self/maps").read_bytes().splitlines())
    code = (row[5] for row in rows if len(row) == 6 and b"x" in row[1])
    return [os.fsdecode(file) for file in dict.fromkeys(code)]
