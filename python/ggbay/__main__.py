"""Starts the `ggbay` program that the wheel carries."""

import os
import subprocess
import sys
from pathlib import Path


def main() -> int:
    """Run the program with this process's arguments."""
    folder = Path(__file__).with_name("bin")
    if sys.platform == "win32":
        # There, `exec` would hand the console back at once.
        return subprocess.call([folder / "ggbay.exe", *sys.argv[1:]])
    os.execv(folder / "ggbay", ["ggbay", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
