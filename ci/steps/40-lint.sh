# Lints every module, tests included, with the version pinned in ci/lint.
go build -C ci/lint -o "$SCRATCH/golangci-lint" github.com/golangci/golangci-lint/v2/cmd/golangci-lint
for module in $(modules); do
  (cd "$module" && "$SCRATCH/golangci-lint" run ./... && go mod tidy -diff)
done
