package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

const erasableFlag = "--erasable"

func compareErasable(ctx context.Context, s settings) error {
	calls := workload{s.load.senders, max(1, s.load.each/messagesInACall), 1}
	for _, c := range []struct {
		what    string
		load    workload
		measure sdkTrial
	}{{"Messages", s.load, goMessages}, {"Calls of three steps", calls, goCalls}} {
		err := comparison{fmt.Sprintf("%s through the Go SDK, %s", c.what, c.load), perSecond, c.load, []contender{
			{"Parley embedded", withDefaults(s.binary, c.measure)},
			{"Parley embedded, " + erasableFlag, withDefaults(s.binary, c.measure, erasableFlag)},
		}}.run(ctx, s.rounds)
		if err != nil {
			return err
		}
	}
	return nil
}

// measureErasure erases from logs of two sizes: first a text that one message has, and then every payload.
func measureErasure(ctx context.Context, s settings) error {
	table := newTable()
	fmt.Fprintln(table, "\nErasure, Parley embedded\tevents\terased\tseconds\tserver's peak MB\tcommand's peak MB")
	for _, size := range []int{s.events / 5, 2 * s.events} {
		if err := inTempDir(func(dir string) error { return eraseAt(ctx, table, s, dir, size) }); err != nil {
			return fmt.Errorf("%d events: %w", size, err)
		}
	}
	return table.Flush()
}

func eraseAt(ctx context.Context, table io.Writer, s settings, dir string, size int) error {
	const text = "ada@example.com"
	p, err := serveParley(ctx, s.binary, dir, erasableFlag)
	if err != nil {
		return err
	}
	defer p.stop()
	size, _, err = p.fill(ctx, s.load.senders, size)
	if err != nil {
		return err
	}
	env := []string{"PARLEY_URL=" + p.url, "PARLEY_TOKEN=" + p.adminToken}
	if _, _, err := timed(ctx, env, s.binary, "send", readerID, strconv.Quote(text)); err != nil {
		return err
	}
	for _, selection := range [][]string{{"--containing", text}, {"--before", time.Now().Format(time.RFC3339Nano)}} {
		p.resetPeak()
		report, took, err := timed(ctx, env, s.binary, append([]string{"erase", "--json", "--reason", "a benchmark"}, selection...)...)
		if err != nil {
			return err
		}
		var erased struct {
			Count int `json:"count"`
		}
		if err := json.Unmarshal([]byte(report), &erased); err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%.1f\t%.0f\t%.0f\n", selection[0], size, erased.Count, took.seconds, p.peakMB(), took.peakMB)
	}
	return nil
}

// resetPeak makes peakMB count from now, where the system can.
func (p process) resetPeak() {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.cmd.Process.Pid), []byte("5"), 0)
}
