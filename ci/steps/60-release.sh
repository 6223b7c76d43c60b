# Builds this machine's archive, and uses Tandem as somebody outside the
# checkout would: from the archive, from a clone, and as a library. Building for
# the other systems takes minutes, so ci/architecture type-checks for them.
ci/release v0.0.0-ci "$SCRATCH/dist" "linux/$(go env GOARCH)"
git clone -q "file://$PWD" "$SCRATCH/clone"
cd "$SCRATCH"

(cd dist && sha256sum --check --quiet SHA256SUMS)
tar -xzf dist/*-linux-*.tar.gz
env -i tandem-*-linux-*/tandem version | grep -F v0.0.0-ci
env -i tandem-*-linux-*/tandem demo

GOBIN=$SCRATCH/bin go install -C clone ./cmd/tandem
env -i bin/tandem match 'a/#' a/b

# The README's program, as a module of its own, against that binary's broker.
mkdir program
awk '/^```go/ && !seen { seen = inside = 1; next } /^```/ { inside = 0 } inside' clone/README.md >program/main.go
cd program
go mod init program 2>/dev/null
go mod edit -require example.com/tandem@v0.0.0 -replace example.com/tandem=../clone
go mod tidy
go build
../bin/tandem broker &
broker=$!
trap 'kill "$broker"' EXIT
timeout 60 ./program | grep -x 'prices/eur 1.0842'
