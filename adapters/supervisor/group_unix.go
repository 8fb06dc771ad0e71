//go:build unix

package supervisor

import (
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
)

var inherited = []string{"PATH", "HOME"}

// markVariable has a value of its own for each group, and is inherited even by a process that leaves the group.
const markVariable = "SUPERVISED_GROUP"

// sweep sends the signal $2 to the processes that have $1 in their environment, but for those of the group $3, which
// get it with their group. It finds none where there is no /proc. In stat the group is the third field after the name.
const sweep = `mark=$1 signal=$2 group=$3
for file in $(grep -lsF "$mark" /proc/[0-9]*/environ); do
	dir=${file%/*}; stat=$(cat "$dir/stat") || continue
	set -- ${stat##*) }
	[ "$3" = "$group" ] || kill -s "$signal" "${dir#/proc/}"
done`

// watch waits for the end of its input, which the system brings about when Parley ends, and then kills what it was watching.
const watch = `trap '' TERM; read _; ` + sweep + `; kill -s KILL 0`

func shell(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "parley-watcher"}, args...)...) //nolint:noctx // It ends by itself.
	cmd.Env = []string{}
	return cmd
}

// askToEnd signals one process and not its group, so that a launcher which passes signals on does not deliver a second.
func askToEnd(process *os.Process) {
	_ = process.Signal(syscall.SIGTERM) // It fails only if that has ended.
}

// group is a process group, led by a shell that runs watch.
type group struct{ terminate, kill func() }

func startInGroup(cmd *exec.Cmd) (group, error) {
	mark := markVariable + "=" + rand.Text()
	cmd.Env = append(cmd.Env, mark)
	watcher := shell(watch, mark, "KILL")
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watcher.StdinPipe()
	if err != nil {
		return group{}, err
	}
	if err := watcher.Start(); err != nil {
		return group{}, err
	}
	g := groupOf(watcher, lifeline, mark)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watcher.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.kill()
		return group{}, err
	}
	return g, nil
}

// groupOf signals the group only until its leader is waited for, after which the id could be another's.
func groupOf(watcher *exec.Cmd, lifeline io.Closer, mark string) group {
	var (
		mu   sync.Mutex
		gone bool
	)
	signal := func(s syscall.Signal) {
		mu.Lock()
		defer mu.Unlock()
		if gone {
			return
		}
		_ = syscall.Kill(-watcher.Process.Pid, s) // It fails only if all have ended.
		if gone = s == syscall.SIGKILL; gone {
			lifeline.Close()
			_ = watcher.Wait()                   // It was killed.
			_ = shell(sweep, mark, "KILL").Run() // It fails if one of them has just ended.
		} else {
			_ = shell(sweep, mark, "TERM", strconv.Itoa(watcher.Process.Pid)).Run()
		}
	}
	return group{terminate: func() { signal(syscall.SIGTERM) }, kill: func() { signal(syscall.SIGKILL) }}
}
