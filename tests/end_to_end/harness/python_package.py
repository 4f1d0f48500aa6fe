"""The Python package, imported from its source, on the API modules that `api` has generated."""

import importlib
import sys

from harness import SOURCE

PACKAGE = SOURCE / "client/python"

importlib.import_module("harness.api")
sys.path.append(str(PACKAGE / "src"))
transcoded = importlib.import_module("transcoded")
errors = transcoded.errors
