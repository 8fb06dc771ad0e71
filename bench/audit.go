package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// auditChunk keeps the payloads that the load makes in advance few.
const auditChunk = 500

// usage is what one command took.
type usage struct {
	seconds float64
	// peakMB is 0 where the system does not say.
	peakMB float64
}

// measureAudit fills one log to each size in turn, and times the commands that read all of it.
func measureAudit(ctx context.Context, binary string, load workload, rounds int, sizes []int) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nAudit\tevents\tper second\tratio\tpeak MB")
	for _, size := range sizes {
		if _, err := inTempDir(func(dir string) (float64, error) {
			return 0, auditAt(ctx, table, binary, dir, load.senders, size, rounds)
		}); err != nil {
			return fmt.Errorf("audit of %d events: %w", size, err)
		}
	}
	return table.Flush()
}

func auditAt(ctx context.Context, table io.Writer, binary, dir string, senders, size, rounds int) error {
	data, export := filepath.Join(dir, "data"), filepath.Join(dir, "export")
	p, err := serveParley(ctx, binary, data)
	if err != nil {
		return err
	}
	stop := sync.OnceFunc(p.stop)
	defer stop()
	ingested, err := ingest(ctx, p, senders, size)
	if err != nil {
		return err
	}
	env := []string{"PARLEY_URL=" + p.url, "PARLEY_TOKEN=" + p.adminToken}
	key, _, err := timed(ctx, env, binary, "audit", "key")
	if err != nil {
		return err
	}
	_, exported, err := timed(ctx, env, binary, "audit", "export", "-o", export)
	if stop(); err != nil {
		return err
	}
	var summed, verified []float64
	var verify usage
	for range rounds {
		_, sum, badSum := timed(ctx, nil, "sha256sum", filepath.Join(export, "events.jsonl"))
		if _, verify, err = timed(ctx, nil, binary, "audit", "verify", export, "--key", key); cmp.Or(badSum, err) != nil {
			return cmp.Or(badSum, err)
		}
		summed, verified = append(summed, sum.seconds), append(verified, verify.seconds)
	}
	_, rebuilt, err := timed(ctx, nil, binary, "views", "rebuild", "--data", data)
	rate := func(seconds float64) float64 { return float64(size) / seconds }
	fmt.Fprintf(table, "ingest\t%d\t%.0f\t\t\n", size, ingested)
	fmt.Fprintf(table, "export\t%d\t%.0f\t\t%.0f\n", size, rate(exported.seconds), exported.peakMB)
	fmt.Fprintf(table, "verify\t%d\t%.0f\t%.2fx sha256sum\t%.0f\n", size, rate(median(verified)), median(summed)/median(verified), verify.peakMB)
	fmt.Fprintf(table, "rebuild\t%d\t%.0f\t%.2fx ingest\t%.0f\n", size, rate(rebuilt.seconds), rate(rebuilt.seconds)/ingested, rebuilt.peakMB)
	return err
}

// ingest sends at least that many messages as the benchmark of messages does, and returns their rate.
func ingest(ctx context.Context, p parley, senders, size int) (float64, error) {
	sent, seconds := 0, 0.0
	for sent < size {
		load := workload{senders, min(auditChunk, (size-sent+senders-1)/senders)}
		connections, disconnect := context.WithCancel(ctx)
		rate, err := load.rate(connections, overHTTP(p))
		if disconnect(); err != nil {
			return 0, err
		}
		sent, seconds = sent+senders*load.each, seconds+float64(senders*load.each)/rate
	}
	return float64(sent) / seconds, nil
}

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// timed watches the command's memory as it runs, since the figure that Linux gives at its end includes this process's.
func timed(ctx context.Context, env []string, name string, args ...string) (output string, u usage, err error) {
	var printed strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &printed, os.Stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return "", u, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for ticks := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-ended:
			u.seconds = time.Since(began).Seconds()
			return strings.TrimSpace(printed.String()), u, err
		case <-ticks:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // It may just have ended.
			if found := highWater.FindSubmatch(status); found != nil {
				kilobytes, _ := strconv.ParseFloat(string(found[1]), 64)
				u.peakMB = kilobytes / 1000
			}
		}
	}
}
