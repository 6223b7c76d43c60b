# Builds this machine's archive, and uses Tandem as somebody outside the
# checkout would: from the archive, from a clone, and as a library. Building for
# the other systems takes minutes, so ci/architecture type-checks for them.
PYTHON=/usr/bin/python3 ci/release v0.0.0-ci "$SCRATCH/dist" "linux/$(go env GOARCH)"
git clone -q "file://$PWD" "$SCRATCH/clone"
cd "$SCRATCH"

(cd dist && sha256sum --check --quiet SHA256SUMS)
tar -xzf dist/tandem-*-linux-*.tar.gz
tar -xzf dist/libtandem-*.tar.gz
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

# The README's Python program, from the wheel, with neither Go nor a compiler on the path.
awk '/^```python/ && !seen { seen = inside = 1; next } /^```/ { inside = 0 } inside' ../clone/README.md >program.py
env -i PATH=/nonexistent /usr/bin/python3 -m pip install --quiet --no-index --root-user-action ignore --target site ../dist/*.whl
timeout 60 env -i PYTHONPATH=site /usr/bin/python3 program.py | grep -x 'prices/eur 1.0842'

# The C++ example, from the library's archive.
library=$(echo "$SCRATCH"/libtandem-*)
c++ -std=c++17 -pthread -I "$library" "$library/example/prices.cpp" -L "$library" -ltandem -o prices
timeout 60 env -i LD_LIBRARY_PATH="$library" ./prices | grep -x 'prices/eur 1.0842'
