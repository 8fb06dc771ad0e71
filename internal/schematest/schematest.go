// Package schematest holds stored events to the files in schemas/.
package schematest

import (
	"bytes"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
)

var (
	mu       sync.Mutex
	compiler = jsonschema.NewCompiler()
)

// Check fails unless the event fits its schema. The CloudEvents SDK, which
// shares no code with the server, must find Parley's own events valid too.
func Check(t *testing.T, stored []byte) {
	t.Helper()
	e, err := event.Parse(stored)
	require.NoError(t, err)
	name := "message.json"
	if strings.HasPrefix(e.Type, "parley.") {
		name = "events/" + e.Type + ".json"
	}
	// Payloads are the sender's, and the SDK cannot read all JSON: 1e400, for one.
	if !mesh.MessageStreams.Has(e.Stream) {
		var theirs cloudevents.Event
		require.NoError(t, theirs.UnmarshalJSON(stored))
		require.NoError(t, theirs.Validate())
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(stored))
	require.NoError(t, err)
	require.NoError(t, compile(t, name).Validate(document), "%.2000s", stored)
}

func compile(t *testing.T, name string) *jsonschema.Schema {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	_, thisFile, _, _ := runtime.Caller(0)
	compiler.AssertFormat()
	schema, err := compiler.Compile(filepath.Join(filepath.Dir(thisFile), "..", "..", "schemas", name))
	require.NoError(t, err)
	return schema
}
