package harness

import (
	"bufio"
	"cmp"
	"io"
	"slices"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"
)

// maxLineBytes is the longest message that the protocol's library takes.
const maxLineBytes = 10 << 20

// updateFilter takes the updates out of a coding agent's output, and reads no further until each is dealt with.
// The protocol's library would queue them, and hang up on an agent that gets 1024 ahead.
type updateFilter struct {
	lines    *bufio.Scanner
	onUpdate func(update []byte)
	unread   []byte
}

func withoutUpdates(output io.Reader, onUpdate func(update []byte)) io.Reader {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLineBytes)
	return &updateFilter{lines: lines, onUpdate: onUpdate}
}

func (f *updateFilter) Read(data []byte) (int, error) {
	for len(f.unread) == 0 {
		if !f.lines.Scan() {
			return 0, cmp.Or(f.lines.Err(), io.EOF)
		}
		if line := f.lines.Bytes(); gjson.GetBytes(line, "method").Str == acp.ClientMethodSessionUpdate {
			f.onUpdate([]byte(gjson.GetBytes(line, "params.update").Raw))
		} else {
			f.unread = slices.Concat(line, []byte("\n"))
		}
	}
	n := copy(data, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}
