"""Does the steps that its arguments name, as a user of the bindings would."""

import importlib
import sys
from collections.abc import Callable


def load() -> None:
    import ggbay

    print(ggbay.load())


def generate(layers: int) -> None:
    from llama_cpp import Llama

    model = Llama("llama.gguf", n_gpu_layers=layers, n_ctx=64, n_threads=1, verbose=False)
    tokens = model.generate(model.tokenize(b"The harbour"), temp=0)
    print([next(tokens) for _ in range(4)])
    model.close()


def transcribe() -> None:
    from pywhispercpp.model import Model

    model = Model("whisper.bin", n_threads=1, temperature_inc=0, no_timestamps=True)
    print(model.transcribe("tone.wav")[0].text.split()[:6])


STEPS: dict[str, Callable[[], object]] = {
    "llama": lambda: importlib.import_module("llama_cpp"),
    "whisper": lambda: importlib.import_module("pywhispercpp"),
    "load": load,
    "generate": lambda: generate(-1),
    "generate_on_cpu": lambda: generate(0),
    "transcribe": transcribe,
}

for step in sys.argv[1:]:
    STEPS[step]()
