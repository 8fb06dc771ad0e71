package packagehost

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/handlers/packages"
)

func logIn(t *testing.T, dir string) *logFile {
	l := &logFile{dir: dir, written: func() {}}
	t.Cleanup(l.close)
	return l
}

func textsFrom(t *testing.T, l *logFile, from int64) (texts []string) {
	for {
		lines, next, err := l.read(from, 100)
		require.NoError(t, err)
		if from = next; len(lines) == 0 {
			return texts
		}
		for _, line := range lines {
			texts = append(texts, line.Text)
		}
	}
}

func TestALogKeepsItsLastLinesInOrderAndSaysThatEarlierOnesAreGone(t *testing.T) {
	l := logIn(t, t.TempDir())
	const written = 1000
	for i := range written {
		l.add(packages.FromProcess, fmt.Sprintf("%010000d", i))
	}
	segments, err := l.segments()
	require.NoError(t, err)
	assert.Len(t, segments, maxSegments)

	texts := textsFrom(t, l, 0)
	assert.Equal(t, "earlier lines are no longer kept", texts[0])
	for i, text := range texts[1:] {
		number, err := strconv.Atoi(text)
		require.NoError(t, err)
		require.Equal(t, written-len(texts)+1+i, number)
	}
	last, next, err := l.read(-1, 2)
	require.NoError(t, err)
	require.Len(t, last, 2)
	assert.Equal(t, texts[len(texts)-1], last[1].Text)
	l.add(packages.FromProcess, "more")
	assert.Equal(t, []string{"more"}, textsFrom(t, l, next))
}

func TestALineThatACrashCutShortCostsNoOther(t *testing.T) {
	before := logIn(t, t.TempDir())
	before.add(packages.FromProcess, "whole")
	before.add(packages.FromProcess, "cut short")
	require.NoError(t, os.Truncate(before.path(0), before.end-5))

	after := logIn(t, before.dir)
	after.add(packages.FromProcess, "next")
	assert.Equal(t, []string{"whole", "next"}, textsFrom(t, after, 0))
}

func TestOutputIsLoggedByLinesWithoutItsSecrets(t *testing.T) {
	const token, keyFile = "hunter2-hunter2", "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\n-----END KEY-----"
	straddling := strings.Repeat("x", maxLineBytes-5) + token + strings.Repeat("x", 2*readBytes)
	l := logIn(t, t.TempDir())
	ended, end := context.WithCancel(t.Context())
	end()
	l.take(ended, strings.NewReader("a\r\n\xff\n"+straddling+"\nkey: "+keyFile+"\nno line end"), packages.FromProcess, []string{token, keyFile})

	texts := textsFrom(t, l, 0)
	require.Len(t, texts, 7)
	assert.Equal(t, []string{"a", "\ufffd", "no line end"}, []string{texts[0], texts[1], texts[6]})
	assert.Len(t, texts[2], maxLineBytes+len("…"))
	assert.NotRegexp(t, "hunte|MIIE", strings.Join(texts, "\n"))
}
