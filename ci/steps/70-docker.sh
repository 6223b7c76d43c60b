# Builds the image, and runs the Compose example: direct mode across containers.
compose=(docker compose)
"${compose[@]}" version >/dev/null 2>&1 || compose=(docker-compose)
compose+=(--project-name "tandemci$$" --file "$SCRATCH/docker/compose.yaml")

cp -r docs/docker "$SCRATCH/docker"
CGO_ENABLED=0 GOOS=linux go build -o "$SCRATCH/docker/tandem" ./cmd/tandem
export TANDEM_TOKEN="token-$RANDOM$RANDOM"
trap '"${compose[@]}" down --rmi local >/dev/null 2>&1' EXIT
if ! timeout 180 "${compose[@]}" up --build --exit-code-from subscriber >"$SCRATCH/docker.log" 2>&1 ||
  ! grep -q 'subscribed in direct mode' "$SCRATCH/docker.log" ||
  [ "$(grep -c 'prices/eur.1\.0842' "$SCRATCH/docker.log")" != 10 ]; then
  cat "$SCRATCH/docker.log"
  exit 1
fi
