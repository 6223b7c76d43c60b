# Lints every module, tests included, with the version pinned in ci/lint.
build_linter
export GOGC=400 # Memory for time.
for module in $(modules); do
  (cd "$module" && "$SCRATCH/golangci-lint" run ./... && go mod tidy -diff)
done
# Without cgo, the linter does not see the C library.
CGO_ENABLED=1 "$SCRATCH/golangci-lint" run --tests=false ./cmd/libtandem
