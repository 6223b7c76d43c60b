# Builds for the other platforms. Vetting also compiles their tests.
for platform in darwin/arm64 windows/amd64; do
  echo "$platform"
  export GOOS=${platform%/*} GOARCH=${platform#*/}
  go build -o "$SCRATCH/tandem-$GOOS" ./cmd/tandem
  go vet ./...
done
