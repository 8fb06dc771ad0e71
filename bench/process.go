package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// process is a server that prints its URL as the last word of its first line.
type process struct {
	url string
	cmd *exec.Cmd
	// lines has what it prints after that.
	lines *bufio.Reader
}

func startProcess(ctx context.Context, env []string, name string, args ...string) (process, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return process{}, err
	}
	if err := cmd.Start(); err != nil {
		return process{}, err
	}
	p := process{cmd: cmd, lines: bufio.NewReader(stdout)}
	line, err := p.lines.ReadString('\n')
	if err != nil {
		p.stop()
		return process{}, fmt.Errorf("%s did not start: %w", name, err)
	}
	words := strings.Fields(line)
	p.url = words[len(words)-1]
	return p, nil
}

func (p process) stop() {
	// Its data is thrown away, so how it ends does not matter.
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func (p process) shutDown() error {
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		return err
	}
	return p.cmd.Wait()
}

// peakMB is the most that has been resident so far.
func (p process) peakMB() float64 { return p.statusMB("VmHWM") }

// statusMB is 0 where the system does not say, or the process has ended.
func (p process) statusMB(field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	found := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(found[1]), 64)
	return kibibytes * 1024 / 1e6
}

// cpuDuring returns how much CPU time the process used while work ran.
func (p process) cpuDuring(work func() error) (time.Duration, error) {
	before := p.cpu()
	err := work()
	return p.cpu() - before, err
}

// cpu is 0 where the system does not say.
func (p process) cpu() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
	for _, thread := range threads {
		var running time.Duration
		counts, _ := os.ReadFile(thread)
		if _, err := fmt.Sscan(string(counts), &running); err == nil {
			total += running
		}
	}
	return total
}

// until asks again and again until the answer is yes.
func until(ctx context.Context, holds func() bool) error {
	for !holds() {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
