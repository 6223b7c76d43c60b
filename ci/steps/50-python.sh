# Lints Python with Debian's tools, whichever other Python is first on the path.
for script in $(sources '*.py'); do
  echo "$script"
  /usr/bin/flake8 --max-line-length 100 "$script"
  # One at a time, since scripts in different folders may share a name.
  /usr/bin/mypy --disallow-untyped-defs --check-untyped-defs --ignore-missing-imports \
    --cache-dir "$SCRATCH/mypy" "$script"
done
