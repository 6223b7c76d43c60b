# Runs the product's concurrent code under the race detector, which alone needs
# cgo. The model has no goroutines, and the simulator has them only for sim.Test. The lab's tests are left
# out for their time, most of which goes to building and booting hosts, and so
# is the million-line run, whose paths shorter tests take too. The test step has
# vetted this code already. The detector makes every process several times as
# costly, so fewer tests run at once.
CGO_ENABLED=1 go_test -race -vet=off -parallel 3 -timeout 30m -skip '^TestLab|^TestAMillionLines' ./cmd/... ./impl/... ./sim ./props ./props/suite ./props/explore
