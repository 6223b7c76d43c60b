package network

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"example.com/tandem/netem/internal/process"
)

// programInImage is on the PATH of any usual image.
const programInImage = "/usr/local/bin/tandem"

// buildImage makes an image that holds only the program, so nothing is pulled.
// It cannot be cancelled, since a build that is cut off leaves layers behind.
func buildImage(tag string, owner process.Owner, program string) error {
	libraries, err := sharedLibraries(program)
	if err != nil {
		return err
	}
	var buildContext bytes.Buffer
	archive := tar.NewWriter(&buildContext)
	dockerfile := fmt.Sprintf("FROM scratch\nLABEL %s=%s\nCOPY root /\n", ownerLabel, owner)
	if err := addFile(archive, "Dockerfile", []byte(dockerfile)); err != nil {
		return err
	}
	sources := map[string]string{programInImage: program}
	for _, library := range libraries {
		sources[library] = library
	}
	for name, source := range sources {
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if err := addFile(archive, "root"+name, content); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	build := docker(context.Background(), "build", "--quiet", "--force-rm", "--tag", tag, "-")
	build.Stdin = &buildContext
	_, err = output(build)
	return err
}

func addFile(archive *tar.Writer, name string, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// sharedLibraries lists what the program needs in order to start. A plain
// `go build` links to the C library wherever a C compiler is installed.
func sharedLibraries(program string) ([]string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if file.Section(".interp") == nil {
		return nil, nil
	}
	printed, err := output(exec.Command("ldd", program))
	if err != nil {
		return nil, fmt.Errorf("%w; build a static tandem with CGO_ENABLED=0", err)
	}
	var libraries []string
	for word := range strings.FieldsSeq(printed) {
		if strings.HasPrefix(word, "/") {
			libraries = append(libraries, word)
		}
	}
	return libraries, nil
}
