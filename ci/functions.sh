# What the steps share. $SCRATCH is a folder that lasts for one run.

# go_test runs go test with these arguments and fails if any test was skipped:
# CI installs all that tests need, so a skip there would hide a missing check.
# The compiler, but not the tests, trades memory for time.
go_test() {
  GOGC=400 go test -exec 'env -u GOGC' -v -count=1 "$@" 2>&1 | awk -f ci/summarize.awk
}

# build_linter builds the version of golangci-lint that ci/lint pins, with only
# the processor time that nothing else wants.
build_linter() {
  GOGC=400 nice -n 19 go build -C ci/lint -o "$SCRATCH/golangci-lint" github.com/golangci/golangci-lint/v2/cmd/golangci-lint
}

# sources lists the project's files that match these git patterns.
sources() {
  git ls-files --cached --others --exclude-standard -- "$@"
}

# modules lists the folders of the Go modules that hold code of ours.
modules() {
  sources go.mod '*/go.mod' ':!ci/lint' ':!*/testdata/*' | xargs -n 1 dirname
}
