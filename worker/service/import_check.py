"""The end of an upgrade's trial: a program that fails unless every module of ours can be imported."""

from importlib import import_module
from pkgutil import walk_packages

import enqueue
import worker

if __name__ == "__main__":
    for package in (enqueue, worker):
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
