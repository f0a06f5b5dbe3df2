"""`scripts/bench [NAME [OPTIONS]]`. Each benchmark is a module with a `main()`."""

import subprocess
import sys
from importlib import import_module

from tests.support.services import MissingProgramError

MODULES = {
    "rating": "rating",
    "review": "review",
    "import": "importing",
    "score": "score",
    "files": "files",
    "analysis": "analysis",
    "suggest": "suggest",
    "suggest-unseen": "suggest_unseen",
    "scale": "scale",
    "search": "search",
    "load": "load",
    "pages": "pages",
}

if len(sys.argv) == 1:
    # One process per benchmark, because some of them call `django.setup()`.
    runs = [subprocess.run([sys.executable, "-m", "benchmarks", name]) for name in MODULES]
    sys.exit(any(run.returncode for run in runs))
if (name := sys.argv.pop(1)) not in MODULES:
    sys.exit(f"usage: scripts/bench [{'|'.join(MODULES)}]")
try:
    import_module(f"benchmarks.{MODULES[name]}").main()
except MissingProgramError as missing:
    sys.exit(f"The {name} benchmark cannot run: {missing}.")
