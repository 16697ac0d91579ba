"""The size of all that is installed in this environment, bytecode included, but for pip and setuptools."""

import sys
from importlib.metadata import distributions

packages = [each for each in distributions() if each.name not in ("pip", "setuptools")]
paths = [file.locate() for each in packages for file in each.files]
size = sum(path.stat().st_size for path in paths if path.exists())
print(f"{sys.argv[1]}: {size / 2**20:.1f} MB in {len(packages)} packages")
