package harness

import (
	"bytes"
	"cmp"

	"github.com/tidwall/gjson"
)

const (
	// maxEventBytes bounds a line of a stream, or an answer that is not streamed. The usage in a longer one goes unread.
	maxEventBytes = 16 << 20
	maxCount      = 1_000_000_000
)

// totals is what requests to a model have used. A turn is one request.
type totals struct {
	Turns        int   `json:"turns"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

func (t *totals) add(more totals) {
	t.Turns += more.Turns
	t.InputTokens += more.InputTokens
	t.OutputTokens += more.OutputTokens
}

// usageReader finds the usage in an answer of any of the three APIs, as that is written to it.
type usageReader struct {
	isStream bool
	pending  []byte

	// Anthropic counts what it has cached apart from the rest of the input.
	input, cacheRead, cacheWritten, output int64
	// isFinal says that the answer has given its last word on the usage.
	isFinal bool
}

func (u *usageReader) write(data []byte) {
	for u.isStream {
		line, rest, isWhole := bytes.Cut(data, []byte("\n"))
		if !isWhole {
			break
		}
		u.keep(line)
		u.end()
		data = rest
	}
	u.keep(data)
}

func (u *usageReader) keep(data []byte) {
	u.pending = append(u.pending, data[:min(len(data), maxEventBytes-len(u.pending))]...)
}

// end reads what has been kept.
func (u *usageReader) end() {
	event := bytes.TrimPrefix(u.pending, []byte("data:"))
	u.pending = u.pending[:0]
	if !bytes.Contains(event, []byte(`"usage"`)) || !gjson.ValidBytes(event) {
		return
	}
	for _, path := range []string{"message.usage", "response.usage", "usage"} {
		usage := gjson.GetBytes(event, path)
		if !usage.IsObject() {
			continue
		}
		// A later event repeats a count, or leaves it out.
		count := func(field string) int64 { return min(max(usage.Get(field).Int(), 0), maxCount) }
		u.input = cmp.Or(count("input_tokens"), count("prompt_tokens"), u.input)
		u.cacheRead = cmp.Or(count("cache_read_input_tokens"), u.cacheRead)
		u.cacheWritten = cmp.Or(count("cache_creation_input_tokens"), u.cacheWritten)
		u.output = cmp.Or(count("output_tokens"), count("completion_tokens"), u.output)
		u.isFinal = path != "message.usage"
	}
}

func (u *usageReader) totals() totals {
	return totals{Turns: 1, InputTokens: u.input + u.cacheRead + u.cacheWritten, OutputTokens: u.output}
}
