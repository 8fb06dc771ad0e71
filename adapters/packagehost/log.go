package packagehost

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/handlers/packages"
)

const (
	segmentBytes = 1 << 20
	maxSegments  = 8
	segmentName  = "%016d.jsonl"
	// pageBytes bounds one answer.
	pageBytes = 1 << 20
)

// logFile is a log in segments, each named after the offset of its first byte. So an offset stays good as the oldest are removed.
type logFile struct {
	dir     string
	written func()

	mu sync.Mutex
	// file is the last segment, once it is open. It has the bytes from start to end.
	file       *os.File
	start, end int64
}

// add drops a line that cannot be written, since a full disk must not stop the program.
func (l *logFile) add(from, text string) {
	line, err := codec.Encode(packages.LogLine{Time: time.Now().UTC(), From: from, Text: strings.ToValidUTF8(text, "\ufffd")})
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.makeRoom() != nil {
		return
	}
	n, _ := l.file.Write(append(line, '\n'))
	l.end += int64(n)
	l.written()
}

func (l *logFile) makeRoom() error {
	if l.file == nil {
		if err := l.resume(); err != nil {
			return err
		}
	}
	if l.end-l.start < segmentBytes {
		return nil
	}
	if err := l.open(l.end); err != nil {
		return err
	}
	starts, err := l.segments()
	for _, start := range starts[:max(0, len(starts)-maxSegments)] {
		err = errors.Join(err, os.Remove(l.path(start)))
	}
	return err
}

func (l *logFile) resume() error {
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	starts, err := l.segments()
	if err != nil {
		return err
	}
	if err := l.open(slices.Max(append(starts, 0))); err != nil || l.end == l.start {
		return err
	}
	// A crash may have cut the last line short, and the next must not be joined to it.
	content, err := os.ReadFile(l.path(l.start))
	if err != nil || bytes.HasSuffix(content, []byte("\n")) {
		return err
	}
	n, err := l.file.WriteString("\n")
	l.end += int64(n)
	return err
}

func (l *logFile) open(start int64) error {
	file, err := os.OpenFile(l.path(start), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	l.closeFile()
	l.file, l.start, l.end = file, start, start+info.Size()
	return nil
}

func (l *logFile) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeFile()
}

func (l *logFile) closeFile() {
	if l.file != nil {
		_ = l.file.Close() // Nothing waits in it.
		l.file = nil
	}
}

func (l *logFile) path(start int64) string {
	return filepath.Join(l.dir, fmt.Sprintf(segmentName, start))
}

// segments returns where each starts, in order.
func (l *logFile) segments() (starts []int64, _ error) {
	entries, err := os.ReadDir(l.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		var start int64
		if _, err := fmt.Sscanf(entry.Name(), segmentName, &start); err == nil {
			starts = append(starts, start)
		}
	}
	return starts, err
}

// read returns up to limit lines from an offset on, or the last ones if that is negative, and the offset that follows them.
func (l *logFile) read(from int64, limit int) (lines []packages.LogLine, next int64, _ error) {
	starts, err := l.segments()
	if err != nil || len(starts) == 0 {
		return []packages.LogLine{}, 0, err
	}
	if from < 0 {
		return l.tail(starts, limit)
	}
	lines = []packages.LogLine{}
	if from < starts[0] {
		lines, from = append(lines, packages.LogLine{Time: time.Now().UTC(), From: packages.FromParley, Text: "earlier lines are no longer kept"}), starts[0]
	}
	for i, start := range starts {
		if i+1 < len(starts) && starts[i+1] <= from {
			continue
		}
		raw, end, err := l.wholeLines(start, max(from, start))
		if err != nil {
			return nil, 0, err
		}
		for len(raw) > limit {
			end, raw = end-int64(len(raw[len(raw)-1])), raw[:len(raw)-1]
		}
		if from = end; len(raw) > 0 {
			return append(lines, decodeLines(raw)...), end, nil
		}
	}
	return lines, from, nil
}

// tail goes by the last two segments, since the very last may have only just begun.
func (l *logFile) tail(starts []int64, limit int) (_ []packages.LogLine, next int64, _ error) {
	var all [][]byte
	for _, start := range starts[max(0, len(starts)-2):] {
		raw, end, err := l.wholeLines(start, start)
		if err != nil {
			return nil, 0, err
		}
		all, next = append(all, raw...), end
	}
	first, size := len(all), 0
	for first > 0 && len(all)-first < limit && size < pageBytes {
		first--
		size += len(all[first])
	}
	return decodeLines(all[first:]), next, nil
}

// wholeLines returns those of one segment from an offset on, and where they end.
func (l *logFile) wholeLines(start, from int64) (lines [][]byte, end int64, _ error) {
	content, err := os.ReadFile(l.path(start))
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // The writer may have just removed it.
		return nil, 0, err
	}
	content = content[min(from-start, int64(len(content))):]
	content = content[:bytes.LastIndexByte(content, '\n')+1]
	return slices.Collect(bytes.Lines(content)), from + int64(len(content)), nil
}

// decodeLines passes over a line that a crash has cut short.
func decodeLines(raw [][]byte) []packages.LogLine {
	lines := make([]packages.LogLine, 0, len(raw))
	for _, text := range raw {
		var line packages.LogLine
		if codec.DecodeStored(text, &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}
