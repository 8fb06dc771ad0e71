package harness

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process the parent of any process below it whose own parent ends, and returns what kills those.
// The coding agents start each command in a process group of its own, which the end of theirs does not reach.
func adoptOrphans() (kill func()) {
	// Where it is refused, no process is adopted and none is killed.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	return func() {
		// The children of each one that is killed are adopted in turn.
		for killed := true; killed; {
			killed = false
			for _, child := range children() {
				if unix.Kill(child, unix.SIGKILL) == nil {
					_, err := unix.Wait4(child, nil, 0, nil)
					killed = killed || err == nil
				}
			}
		}
	}
}

func children() (pids []int) {
	self := []byte(strconv.Itoa(os.Getpid()))
	// In a namespace that has its parent's /proc, the numbers there are of other processes.
	if seen, _ := os.Readlink("/proc/self"); seen != string(self) {
		return nil
	}
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // The pattern is sound.
	for _, file := range files {
		stat, _ := os.ReadFile(file) // The process may have ended.
		// The state and the parent follow the name, which is in brackets and may hold anything.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		if err == nil && len(fields) > 1 && bytes.Equal(fields[1], self) {
			pids = append(pids, pid)
		}
	}
	return pids
}
