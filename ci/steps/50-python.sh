# Lints Python with Debian's tools, whichever other Python is first on the path.
export MYPYPATH=impl/python/src
for script in $(sources '*.py' ':!impl/python'); do
  echo "$script"
  /usr/bin/flake8 --max-line-length 100 "$script"
  # One at a time, since scripts in different folders may share a name.
  /usr/bin/mypy --disallow-untyped-defs --check-untyped-defs --ignore-missing-imports \
    --cache-dir "$SCRATCH/mypy" "$script"
done
/usr/bin/flake8 --max-line-length 100 impl/python
/usr/bin/mypy --strict --cache-dir "$SCRATCH/mypy" impl/python/src/tandem impl/python/backend
