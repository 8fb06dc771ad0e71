package supervisor

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

// outputGrace is how long the last of a job's output is waited for, once all its processes are gone.
const outputGrace = 2 * time.Second

// Job is a running program that takes no input, and whose output and errors are one stream.
type Job struct {
	process  *os.Process
	group    group
	output   io.Closer
	markGone context.CancelFunc
	// state is set once exited is closed.
	state               *os.ProcessState
	exited, outputEnded chan struct{}
}

// StartJob runs a program, and read with all that it writes, and with a context that ends when all its processes have. The caller must call Wait.
func StartJob(program Program, read func(context.Context, io.Reader)) (*Job, error) {
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(theirOutput)
	cmd := program.cmd()
	cmd.Stdout, cmd.Stderr = theirOutput, theirOutput
	j := &Job{output: output, exited: make(chan struct{}), outputEnded: make(chan struct{})}
	if j.group, err = startInGroup(cmd); err != nil {
		closeAll(output)
		return nil, fmt.Errorf("could not start it: %w", err)
	}
	j.process = cmd.Process
	var running context.Context
	running, j.markGone = context.WithCancel(context.Background())
	go func() {
		defer close(j.outputEnded)
		read(running, output)
	}()
	go func() {
		defer close(j.exited)
		_ = cmd.Wait() // The state says more.
		j.state = cmd.ProcessState
	}()
	return j, nil
}

// PID is the id of the program's own process.
func (j *Job) PID() int { return j.process.Pid }

// Wait returns once the program and all that it started are gone. When ctx ends they are asked to end, and have that long.
func (j *Job) Wait(ctx context.Context, grace time.Duration) *os.ProcessState {
	select {
	case <-j.exited:
	case <-ctx.Done():
		j.endGently(grace)
	}
	j.group.kill()
	// The program itself may have left its group.
	_ = j.process.Kill() // It fails if it has ended.
	<-j.exited
	j.markGone()
	defer time.AfterFunc(outputGrace, func() { closeAll(j.output) }).Stop()
	<-j.outputEnded
	closeAll(j.output)
	return j.state
}

func (j *Job) endGently(grace time.Duration) {
	deadline := time.After(grace)
	askToEnd(j.process)
	select {
	case <-j.exited:
	case <-deadline:
		return
	}
	// A shell ends at the signal without passing it on. Its children hold the output open for as long as they run.
	j.group.terminate()
	select {
	case <-j.outputEnded:
	case <-deadline:
	}
}
