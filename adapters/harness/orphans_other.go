//go:build !linux

package harness

// adoptOrphans does nothing, since only Linux lets a process adopt those below it.
func adoptOrphans() (kill func()) { return func() {} }
