package packagehost

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/domain/secret"
	"github.com/parley/parley/handlers/packages"
	"github.com/parley/parley/internal/signal"
)

const (
	maxLineBytes = 16 << 10
	// readBytes has room for the longest spelling of a secret beyond what is kept of a line, so that none is cut before it is struck.
	readBytes = 128 << 10

	// A program that writes faster than this is read no faster. That slows it, and nobody else.
	bytesPerSecond = 256 << 10
	burstBytes     = 4 << 20
	// lineOverhead is what a line counts for beside its text.
	lineOverhead  = 128
	shortestPause = 50 * time.Millisecond
)

// take logs a program's output until it ends. Once the program is no longer running, the little that is left is read at once.
func (l *logFile) take(running context.Context, output io.Reader, from string, secrets []string) {
	strike := redact.Striker(partsOf(secrets))
	lines := bufio.NewReaderSize(output, readBytes)
	allowance := rate.NewLimiter(bytesPerSecond, burstBytes)
	wasSlowed, isMidLine := false, false
	for {
		chunk, err := lines.ReadSlice('\n')
		if len(chunk) > 0 && !isMidLine {
			l.add(from, shorten(strike(string(bytes.TrimRight(chunk, "\r\n")))))
		}
		if isMidLine = errors.Is(err, bufio.ErrBufferFull); err != nil && !isMidLine {
			return
		}
		pause := allowance.ReserveN(time.Now(), len(chunk)+lineOverhead).Delay()
		if pause < shortestPause {
			continue
		}
		if !wasSlowed {
			l.add(packages.FromParley, "it writes more than 256 KiB a second, and is being slowed to that")
			wasSlowed = true
		}
		signal.Pause(running, pause)
	}
}

// partsOf adds what would give a secret away. The log goes by lines, so each line of a key file counts.
func partsOf(secrets []string) (parts []string) {
	const minLineBytes = 12
	for _, value := range secrets {
		parts = append(parts, secret.Parts(value)...)
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minLineBytes {
				parts = append(parts, line)
			}
		}
	}
	return parts
}

func shorten(line string) string {
	if len(line) > maxLineBytes {
		return line[:maxLineBytes] + "…"
	}
	return line
}
