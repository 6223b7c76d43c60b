package process

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const ownerVariable = "TANDEM_LAB_OWNER"

// Owner marks the processes, containers and images of one use of the lab. It is
// "SPACE-PID-START-SERIAL": the lab's PID namespace, its process ID, its start
// time (since IDs get reused), and a count.
type Owner string

var owners atomic.Int64

// NewOwner returns a mark that nothing else on this machine has.
func NewOwner() Owner {
	return Owner(fmt.Sprintf("%d-%d-%s-%d", pidNamespace(), os.Getpid(), startTime(os.Getpid()), owners.Add(1)))
}

// Environment returns the variable that marks a process and its descendants.
func (o Owner) Environment() string { return ownerVariable + "=" + string(o) }

// Dead reports whether the lab that made the mark is known to have ended.
func (o Owner) Dead() bool {
	parts := strings.Split(string(o), "-")
	if len(parts) != 4 || parts[0] != strconv.FormatUint(pidNamespace(), 10) {
		return false
	}
	id, err := strconv.Atoi(parts[1])
	return err == nil && startTime(id) != parts[2]
}

// OwnerOf returns the mark on a process, or "" if it has none.
func OwnerOf(id int) Owner {
	for _, variable := range environmentOf(id) {
		if mark, found := strings.CutPrefix(variable, ownerVariable+"="); found {
			return Owner(mark)
		}
	}
	return ""
}

// Find returns a process that has a variable, written as NAME=VALUE.
func Find(variable string) (id int, found bool) {
	ids, _ := numberedEntries("/proc") // What cannot be listed is not found.
	for _, id := range slices.Backward(ids) {
		if slices.Contains(environmentOf(id), variable) {
			return id, true
		}
	}
	return 0, false
}

func environmentOf(id int) []string {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", id)) // unreadable means not ours
	return strings.Split(string(environment), "\x00")
}

// KillMarked kills each process whose mark is chosen, and returns how many.
func KillMarked(chosen func(Owner) bool) (int, error) {
	ids, err := numberedEntries("/proc")
	killed := 0
	for _, id := range ids {
		if owner := OwnerOf(id); owner == "" || !chosen(owner) || id == os.Getpid() {
			continue
		}
		if failure := unix.Kill(id, unix.SIGKILL); failure == nil {
			killed++
		} else if !errors.Is(failure, unix.ESRCH) {
			err = errors.Join(err, fmt.Errorf("kill process %d: %w", id, failure))
		}
	}
	return killed, err
}

// startTime returns the clock tick at which a process began, or "" if it has ended.
func startTime(id int) string {
	const stateField, startField = 0, 19 // counted from the end of the command's name
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
	fields := strings.Fields(string(status[strings.LastIndexByte(string(status), ')')+1:]))
	if len(fields) <= startField || fields[stateField] == "Z" {
		return ""
	}
	return fields[startField]
}

func pidNamespace() uint64 {
	var status unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &status) // a kernel without PID namespaces has just one
	return status.Ino
}

func numberedEntries(directory string) ([]int, error) {
	entries, err := os.ReadDir(directory)
	var numbers []int
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}
