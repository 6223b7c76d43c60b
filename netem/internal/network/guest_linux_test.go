package network

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/tandem/netem/internal/needs"
)

const (
	guestPatience = 8 * time.Minute
	guestStart    = `#!/bin/busybox sh
/bin/busybox mkdir -p /proc /dev /tmp /applets
/bin/busybox --install -s /applets
export PATH=/tools:/applets CI=true
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in %s; do insmod $module 2>/dev/null; done
/tools/test -test.v -test.run '%s'
poweroff -f
`
)

var (
	guestTests = []string{"TestPingSeesWhatTheLinksPromise/netem", "TestEveryBackendHasEveryFaultAndCongestionControl/netns"}
	// The guest cannot load a module on demand.
	guestModules = []string{"sch_netem", "sch_tbf", "veth", "bridge", "tcp_bbr", "tcp_diag", "nf_tables", "nft_reject_ipv4"}
)

// TestNetemUnderAKernelThatHasIt covers the path that most users take, on
// machines whose own kernel cannot. It boots the installed Debian kernel in an
// emulator, and runs this very test binary there.
func TestNetemUnderAKernelThatHasIt(t *testing.T) {
	needs.Root(t)
	if hasNetem, _ := probeNetem(); hasNetem {
		t.Log("this kernel has netem, so its tests need no guest")
		return
	}
	if runtime.GOARCH != "amd64" {
		needs.Missing(t, "an amd64 machine, to emulate one")
	}
	needs.Command(t, "the package qemu-system-x86", "qemu-system-x86_64", "--version")
	needs.Command(t, "the package busybox-static", "busybox", "true")
	t.Parallel()
	kernel, modules := installedKernel(t)
	ctx, cancel := context.WithTimeout(t.Context(), guestPatience)
	defer cancel()
	console, err := exec.CommandContext(ctx, "qemu-system-x86_64",
		"-accel", "tcg", "-cpu", "max", "-m", "1024", "-nic", "none", "-nographic", "-no-reboot",
		"-kernel", kernel, "-initrd", guestFiles(t, modules), "-append", "console=ttyS0 quiet panic=-1").CombinedOutput()
	t.Logf("%s", console[max(0, strings.Index(string(console), "=== RUN")):])
	for _, test := range guestTests {
		if err != nil || !strings.Contains(string(console), "--- PASS: "+test) {
			t.Errorf("the guest did not pass %s: %v", test, err)
		}
	}
}

// installedKernel returns a kernel, and the modules to load in order.
func installedKernel(t *testing.T) (kernel string, modules []string) {
	kernels, _ := filepath.Glob("/boot/vmlinuz-*")
	for _, kernel := range kernels {
		arguments := []string{"--show-depends", "--all", "--set-version", strings.TrimPrefix(kernel, "/boot/vmlinuz-")}
		printed, err := output(exec.CommandContext(t.Context(), "modprobe", append(arguments, guestModules...)...))
		if err != nil {
			continue
		}
		for line := range strings.Lines(printed) {
			if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "insmod" {
				modules = append(modules, fields[1])
			}
		}
		return kernel, modules
	}
	needs.Missing(t, "the packages linux-image-cloud-amd64 and kmod")
	return "", nil
}

// guestFiles makes the guest's initramfs, and returns its path.
func guestFiles(t *testing.T, modules []string) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := t.TempDir()
	install := func(source, name string) {
		content, err := os.ReadFile(source)
		must(err)
		must(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(os.WriteFile(filepath.Join(root, name), content, 0o755))
	}
	self, err := os.Executable()
	must(err)
	for name, program := range map[string]string{"/tools/test": self, "/tools/ping": "ping", "/bin/busybox": "busybox"} {
		program, err := exec.LookPath(program)
		must(err)
		install(program, name)
		libraries, err := sharedLibraries(program)
		must(err)
		for _, library := range libraries {
			install(library, library)
		}
	}
	for _, module := range modules {
		install(module, module)
	}
	must(os.WriteFile(filepath.Join(root, "init"), fmt.Appendf(nil, guestStart, strings.Join(modules, " "), strings.Join(guestTests, "|")), 0o755))
	archive := filepath.Join(t.TempDir(), "initramfs")
	pack := exec.CommandContext(t.Context(), "sh", "-c", `find . | busybox cpio -o -H newc >"$0"`, archive)
	pack.Dir = root
	_, err = output(pack)
	must(err)
	return archive
}
