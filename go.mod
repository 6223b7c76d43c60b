module example.com/tandem

go 1.26.0

require (
	github.com/agnivade/levenshtein v1.2.2
	github.com/go-zeromq/zmq4 v0.17.0
	go.uber.org/goleak v1.3.0
	go.yaml.in/yaml/v3 v3.0.6
	golang.org/x/text v0.44.0
	pgregory.net/rapid v1.3.0
)

require (
	github.com/go-zeromq/goczmq/v4 v4.2.2 // indirect
	golang.org/x/sync v0.25.0 // indirect
)
