# Runs the tests that the README's command runs. They often wait, so the linter
# is built meanwhile; if that fails, the lint step shows why.
build_linter >/dev/null 2>&1 &
trap wait EXIT
go_test -timeout 20m ./...
