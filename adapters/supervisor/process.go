// Package supervisor starts programs that get a bare environment, and that end with Parley however Parley ends.
package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	// stopGrace is what a program gets after its input is closed, and again after it is asked to end.
	stopGrace = time.Second
	// exitPatience is how long after the end of its output a program is waited for, to say how it ended.
	exitPatience = 3 * time.Second
	// stderrKept is enough to hold any secret whole, so that the tail can be struck before it is cut.
	stderrKept = 64 << 10
)

// Program says what to run, and how.
type Program struct {
	// Command is the program and its arguments. A program named by a relative path is found from Dir.
	Command []string
	// Dir is its working folder, or "" for Parley's own.
	Dir string
	// Env is all that it gets, but for the few of Parley's variables that programs cannot do without.
	Env map[string]string
}

func (program Program) cmd() *exec.Cmd {
	cmd := exec.Command(program.Command[0], program.Command[1:]...) //nolint:noctx // Its group ends it.
	cmd.Dir, cmd.Env = program.Dir, []string{}
	for _, name := range inherited {
		if value, isSet := os.LookupEnv(name); isSet {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range program.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Process is a running program, with all that it starts.
type Process struct {
	// Stdin takes deadlines.
	Stdin  *os.File
	Stdout io.ReadCloser

	group  group
	stderr tail
	exited chan struct{}
	// exit and succeeded are set once exited is closed.
	exit      error
	succeeded bool
	stop      sync.Once
}

// Start runs a program.
func Start(program Program) (*Process, error) {
	p := &Process{exited: make(chan struct{})}
	cmd := program.cmd()
	// These pipes are not the Cmd's own, since its Wait would close them before all is read.
	theirInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(theirInput)
	output, theirOutput, err := os.Pipe()
	if err != nil {
		closeAll(input)
		return nil, err
	}
	defer closeAll(theirOutput)
	p.Stdin, p.Stdout = input, output
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirInput, theirOutput, &p.stderr, stopGrace/4
	if p.group, err = startInGroup(cmd); err != nil {
		closeAll(input, output)
		return nil, fmt.Errorf("could not start it: %w", err)
	}
	go func() {
		_ = cmd.Wait() // The state says more.
		p.exit, p.succeeded = errors.New("it ended with "+cmd.ProcessState.String()), cmd.ProcessState.Success()
		// What it has left behind could hold its output open.
		p.group.kill()
		close(p.exited)
	}()
	return p, nil
}

func closeAll(closers ...io.Closer) {
	for _, closer := range closers {
		closer.Close()
	}
}

// Exit says how the program has ended, or returns nil if it is still running a moment later.
func (p *Process) Exit() error {
	select {
	case <-p.exited:
		return p.exit
	case <-time.After(exitPatience):
		return nil
	}
}

// Succeeded is like Exit, and reports whether the program has ended with status 0.
func (p *Process) Succeeded() bool { return p.Exit() != nil && p.succeeded }

// Stderr returns the end of what the program has written there.
func (p *Process) Stderr() string { return p.stderr.String() }

// Stop ends the program, gently if it can.
func (p *Process) Stop() {
	p.stop.Do(func() {
		defer p.Stdout.Close()
		for _, ask := range []func(){func() { closeAll(p.Stdin) }, p.group.terminate, p.group.kill} {
			ask()
			select {
			case <-p.exited:
				return
			case <-time.After(stopGrace):
			}
		}
	})
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept = append(t.kept, data...); len(t.kept) > 2*stderrKept {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-stderrKept:]...)
	}
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.kept))
}
