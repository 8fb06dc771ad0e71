package main

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func isTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// confirm takes no answer for a no.
func confirm(cmd *cobra.Command, question string) bool {
	cmd.PrintErrf("%s [y/N] ", question)
	answer, _ := untilInterrupted(cmd.Context(), func() (string, error) { return readLine(cmd.InOrStdin()), nil })
	if !isTerminal() {
		cmd.PrintErrln()
	}
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// askHidden reads one line, and keeps it off the screen.
func askHidden(cmd *cobra.Command, prompt string) (string, error) {
	cmd.PrintErr(prompt + ": ")
	defer cmd.PrintErrln()
	if !isTerminal() {
		return untilInterrupted(cmd.Context(), func() (string, error) { return readLine(cmd.InOrStdin()), nil })
	}
	input := int(os.Stdin.Fd())
	before, err := term.GetState(input)
	if err != nil {
		return "", err
	}
	defer term.Restore(input, before) //nolint:errcheck // It matters only after an interrupt.
	return untilInterrupted(cmd.Context(), func() (string, error) {
		typed, err := term.ReadPassword(input)
		return strings.TrimSpace(string(typed)), err
	})
}

// readLine reads no further than the line's end, so that the next prompt gets the next line.
func readLine(input io.Reader) string {
	const longest = 64 << 10
	var line []byte
	for one := make([]byte, 1); len(line) < longest; {
		if _, err := io.ReadFull(input, one); err != nil || one[0] == '\n' {
			break
		}
		line = append(line, one[0])
	}
	return strings.TrimSpace(string(line))
}

// untilInterrupted leaves the read behind when ctx ends, since standard input takes no deadline.
func untilInterrupted(ctx context.Context, read func() (string, error)) (string, error) {
	type answer struct {
		text string
		err  error
	}
	answers := make(chan answer, 1)
	go func() {
		text, err := read()
		answers <- answer{text, err}
	}()
	select {
	case got := <-answers:
		return got.text, got.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
