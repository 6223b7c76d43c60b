# Builds each released commit from the repository's history, and runs it against
# the working tree's build. The tests mostly wait, so several run at once.
go_test -tags compat -parallel 6 -timeout 20m ./ci/compat
