package harness

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const messageStart = `data: {"type":"message_start","message":{"usage":{"input_tokens":8,"cache_read_input_tokens":3,"cache_creation_input_tokens":2,"output_tokens":1}}}` + "\n\n"

var streams = []struct {
	text          string
	input, output int64
	isFinal       bool
}{
	{messageStart + "event: message_delta\r\ndata: {\"usage\":{\"output_tokens\":5}}\r\n\r\n", 13, 5, true},
	{messageStart, 13, 1, false},
	{`data: {"response":{"usage":null}}` + "\n\n" + `data:{"response":{"usage":{"input_tokens":11,"output_tokens":5}}}`, 11, 5, true},
	{`data: {"choices":[],"usage":{"prompt_tokens":11,"completion_tokens":5}}` + "\n\ndata: [DONE]\n\n", 11, 5, true},
	{`data: {"delta":{"text":"\"usage\":{\"output_tokens\":9}"}}` + "\n\n", 0, 0, false},
	{`data: {"usage":{"input_tokens":-4,"output_tokens":99999999999}}` + "\n", 0, maxCount, true},
}

func usageIn(isStream bool, pieces ...string) *usageReader {
	u := &usageReader{isStream: isStream}
	for _, piece := range pieces {
		u.write([]byte(piece))
	}
	u.end()
	return u
}

func TestUsageIsReadFromEachAPI(t *testing.T) {
	for _, stream := range streams {
		u := usageIn(true, stream.text)
		assert.Equal(t, totals{1, stream.input, stream.output}, u.totals(), stream.text)
		assert.Equal(t, stream.isFinal, u.isFinal, stream.text)
	}
	assert.Equal(t, totals{1, 7, 2}, usageIn(false, "{\n\"usage\": {\n\"input_", "tokens\": 7, \"output_tokens\": 2}\n}").totals())
}

func FuzzUsage(f *testing.F) {
	for i, stream := range streams {
		f.Add(stream.text, uint(20*i))
	}
	f.Fuzz(func(t *testing.T, stream string, at uint) {
		at %= uint(len(stream) + 1)
		whole := usageIn(true, stream).totals()
		assert.Equal(t, whole, usageIn(true, stream[:at], stream[at:]).totals(), "where a stream is cut means nothing")
		assert.GreaterOrEqual(t, min(whole.InputTokens, whole.OutputTokens), int64(0))
	})
}
