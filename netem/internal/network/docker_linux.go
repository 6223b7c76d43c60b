package network

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/tandem/netem/internal/process"
)

const (
	ownerLabel  = "tandem.lab.owner"
	tagVariable = "TANDEM_LAB_PROCESS"
	// removalTimeout bounds the wait for Docker to remove a run's containers.
	removalTimeout = time.Minute
	removalRetry   = 100 * time.Millisecond
)

// containers is the back end in which each host is a Docker container that
// starts with no network and gets a veth pair from the lab.
type containers struct {
	owner process.Owner
	image string
}

func openDocker(ctx context.Context, owner process.Owner, program string) (backend, error) {
	if _, err := exec.LookPath("docker"); err != nil {
		return nil, errors.New("the docker back end needs Docker; run `apt install docker.io`, or use --backend netns")
	}
	if _, err := output(docker(ctx, "version")); err != nil {
		return nil, fmt.Errorf("%w; start Docker with `systemctl start docker`, or use --backend netns", err)
	}
	c := containers{owner: owner, image: "tandem-lab:" + string(owner)}
	if err := errors.Join(buildImage(c.image, owner, program), context.Cause(ctx)); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c containers) start(ctx context.Context, n *Network) (err error) {
	n.undo = append(n.undo, n.removeContainers)
	for _, host := range n.Hosts {
		host.container = n.containerPrefix() + "-" + host.Name
		host.Child, err = n.spawnInContainer(host, "run", "--rm", "--pull", "never", "--network", "none", "--log-driver", "none",
			"--name", host.container, "--hostname", host.Name, "--label", ownerLabel+"="+string(n.owner), c.image)
		if err != nil {
			return err
		}
	}
	if err := n.awaitHosts(); err != nil {
		return err
	}
	for i, host := range n.Hosts {
		host.space, err = namespaceOf(host.processID)
		// A container ends with its first process, so that one stays idle if the host's is to be killed.
		if err == nil && host.Restarts {
			host, err = n.AddProcess(host)
		}
		if err != nil {
			return err
		}
		n.Hosts[i] = host
	}
	return n.cable()
}

func (n *Network) containerPrefix() string { return "tandem-lab-" + string(n.owner) }

// spawnInContainer starts a host's process with `docker run` or `docker exec`.
// The arguments end with the image or the container.
func (n *Network) spawnInContainer(host *Host, verb string, arguments ...string) (*process.Child, error) {
	host.tag = fmt.Sprintf("%s=%s-%d", tagVariable, n.owner, n.serial.Add(1))
	common := []string{verb, "--interactive", "--env", n.owner.Environment(), "--env", host.tag, "--env", oneThread}
	return n.spawn(host.Name, exec.Command("docker", slices.Concat(common, arguments, []string{programInImage}, n.site.arguments(AsHost))...))
}

// findInContainer returns the ID, outside its container, of the process with a tag.
func findInContainer(tag string) (int, error) {
	id, found := process.Find(tag)
	if !found {
		return 0, errors.New("the containers' processes cannot be seen from here; run the lab on the machine where Docker's daemon runs")
	}
	return id, nil
}

// close also removes any container that the daemon made for a client that had
// been killed by then. Those carry the image, whatever their network's mark.
func (c containers) close() error {
	_, containerErr := removeAll("container", func(o labelled) bool { return o.image == c.image })
	_, imageErr := removeAll("image", func(o labelled) bool { return o.owner == c.owner })
	return errors.Join(containerErr, imageErr)
}

func (n *Network) removeContainers() error {
	_, err := removeAll("container", func(o labelled) bool { return o.owner == n.owner })
	return err
}

// docker returns a command that Ctrl-C does not reach, so a second one cannot
// cut the clean-up short.
func docker(ctx context.Context, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "docker", arguments...)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command
}

// labelled is a container or an image that some run of the lab made.
type labelled struct {
	id    string
	owner process.Owner
	image string
}

// removeAll removes the chosen objects of a kind, "container" or "image", and
// returns how many there were. The daemon may be removing them too, so only
// their absence counts as success, whatever the command reports.
func removeAll(kind string, chosen func(labelled) bool) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), removalTimeout)
	defer cancel()
	var most int
	var lastErr error
	for {
		ids, err := list(ctx, kind, chosen)
		most = max(most, len(ids))
		if err == nil && len(ids) == 0 {
			return most, nil
		}
		if err != nil {
			return most, fmt.Errorf("%w; run `tandem lab clean` once Docker answers", errors.Join(lastErr, err))
		}
		_, lastErr = output(docker(ctx, append([]string{kind, "rm", "--force"}, ids...)...))
		if lastErr != nil {
			time.Sleep(removalRetry)
		}
	}
}

func list(ctx context.Context, kind string, chosen func(labelled) bool) ([]string, error) {
	listing := []string{kind, "ls", "--quiet", "--filter", "label=" + ownerLabel}
	if kind == "container" {
		listing = append(listing, "--all")
	}
	printed, err := output(docker(ctx, listing...))
	if err != nil || printed == "" {
		return nil, err
	}
	format := fmt.Sprintf(`{{.Id}} {{index .Config.Labels %q}}`, ownerLabel)
	if kind == "container" {
		format += " {{.Config.Image}}"
	}
	// This fails if something has gone since the listing, but prints the rest.
	details, _ := docker(ctx, append([]string{kind, "inspect", "--format", format}, strings.Fields(printed)...)...).Output()
	var ids []string
	for line := range strings.Lines(string(details)) {
		fields := append(strings.Fields(line), "", "", "")
		if object := (labelled{fields[0], process.Owner(fields[1]), fields[2]}); object.id != "" && chosen(object) {
			ids = append(ids, object.id)
		}
	}
	return ids, ctx.Err()
}
