# Installs the Python package with pip, and tests it against real brokers. Debian's
# Python is the one that has pytest and NumPy.
PYTHONDONTWRITEBYTECODE=1 timeout 20m /usr/bin/python3 -m pytest -q -p no:cacheprovider --basetemp "$SCRATCH/pytest" impl/python
