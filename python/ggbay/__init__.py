"""ggbay's OpenCL backend, for llama-cpp-python, pywhispercpp and other bindings of ggml.

>>> import ggbay, llama_cpp
>>> ggbay.load()
['OpenCL0']
>>> model = llama_cpp.Llama("model.gguf", n_gpu_layers=-1)
"""

from ._loader import Error, load, plugin_path

__all__ = ["Error", "load", "plugin_path"]
