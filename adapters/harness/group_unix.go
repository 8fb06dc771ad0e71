//go:build unix

package harness

import "syscall"

// leaveProcessGroup keeps a signal to the worker's group from this process. A worker that is
// asked to stop lets its functions finish, and after one that is killed there is cleaning up to do.
func leaveProcessGroup() {
	_ = syscall.Setpgid(0, 0) // It fails only for the leader of a session, which has a group of its own.
}
