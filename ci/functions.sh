# What the steps share. $SCRATCH is a folder that lasts for one run.

# go_test runs go test with these arguments and fails if any test was skipped:
# CI installs all that tests need, so a skip there would hide a missing check.
go_test() {
  go test -v -count=1 "$@" 2>&1 | awk -f ci/summarize.awk
}

# sources lists the project's files that match these git patterns.
sources() {
  git ls-files --cached --others --exclude-standard -- "$@"
}

# modules lists the folders of the Go modules that hold code of ours.
modules() {
  sources go.mod '*/go.mod' ':!ci/lint' ':!*/testdata/*' | xargs -n 1 dirname
}
