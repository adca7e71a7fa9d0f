"""Prints the name and version of each of these packages that is installed, one on a line.

usage: versions.py PACKAGE...
"""

import contextlib
import sys
from importlib import metadata

if __name__ == "__main__":
    for package in sys.argv[1:]:
        with contextlib.suppress(metadata.PackageNotFoundError):
            print(package, metadata.version(package))
