# Sweeps until every rare branch is taken, explores the small casts, and hunts a sample of the planted bugs.
go run ./ci/branches
go run ./cmd/tandem check --exhaustive --out "$SCRATCH"
go run ./ci/plant -every 13
