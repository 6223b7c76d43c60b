package network

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/tandem/netem/internal/process"
)

const (
	ownerLabel = "tandem.lab.owner"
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
	inspection := []string{"inspect", "--format", "{{.State.Pid}}"}
	for _, host := range n.Hosts {
		name := fmt.Sprintf("tandem-lab-%s-%s", n.owner, host.Name)
		inspection = append(inspection, name)
		command := exec.Command("docker", append([]string{
			"run", "--interactive", "--rm", "--pull", "never", "--network", "none", "--log-driver", "none",
			"--name", name, "--hostname", host.Name, "--label", ownerLabel + "=" + string(n.owner),
			"--env", n.owner.Environment(), "--env", oneThread, c.image, programInImage,
		}, n.site.arguments(AsHost)...)...)
		host.Child, err = n.spawn(host.Name, command)
		if err != nil {
			return err
		}
	}
	if err := n.awaitHosts(); err != nil {
		return err
	}
	printed, err := output(docker(ctx, inspection...))
	if err != nil {
		return err
	}
	ids := strings.Fields(printed)
	if len(ids) != len(n.Hosts) {
		return fmt.Errorf("docker inspect knows %d of %d containers", len(ids), len(n.Hosts))
	}
	for i, host := range n.Hosts {
		host.processID, err = strconv.Atoi(ids[i])
		if err != nil || process.OwnerOf(host.processID) != n.owner {
			return errors.New("the containers' processes cannot be seen from here; run the lab on the machine where Docker's daemon runs")
		}
		host.space, err = namespaceOf(host.processID)
		if err != nil {
			return err
		}
	}
	return n.cable()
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
