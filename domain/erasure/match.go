package erasure

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/domain/trust"
)

// maxOpenOutputs is how many calls' output a search can follow at once.
const maxOpenOutputs = 10_000

// Matcher holds the events of the log against a selection, in order.
type Matcher struct {
	Selection
	text Text
	root string
	// lowering is how an event says that the selected memory lowered its trust, which gives the key away.
	lowering []byte
	master   access.MasterKey
	// tails has the end of each call's output so far, since a text can lie across its pieces.
	tails, olderTails map[event.Stream]string
}

// NewMatcher is for a selection that has been checked. The master key opens what a payload holds sealed.
func NewMatcher(s Selection, master access.MasterKey) *Matcher {
	m := &Matcher{Selection: s, root: call.RootOf(s.Call), master: master, tails: map[event.Stream]string{}}
	if s.Containing != nil {
		m.text = NewText(*s.Containing)
	}
	if s.Memory != nil {
		m.lowering = append([]byte(`"trust_lowered_by":`), codec.Quote(string(trust.Memory(string(s.Memory.Scope), s.Memory.Key)))...)
		if s.Memory.Key == "" {
			m.lowering = bytes.TrimSuffix(m.lowering, []byte(`"`))
		}
	}
	return m
}

// Considers rules out most records without decoding them.
func (m *Matcher) Considers(r event.Record) bool {
	kind := KindOf(r.Stream)
	switch {
	case m.Containing != nil:
		return m.text.In(r.Bytes) || output.Streams.Has(r.Stream) ||
			kind != "" && (bytes.Contains(r.Bytes, []byte(`"data_base64":`)) || bytes.Contains(r.Bytes, []byte(`"ciphertext":`)))
	case m.Call != "":
		// Those two do not name their call.
		return kind != "" && bytes.Contains(r.Bytes, []byte(m.root)) || action.OnceStreams.Has(r.Stream) || trigger.Streams.Has(r.Stream)
	case m.Memory != nil:
		return memory.Streams.Has(r.Stream) || kind != "" && bytes.Contains(r.Bytes, m.lowering)
	case !m.Event.IsZero():
		return r.Ref == m.Event
	default:
		return kind != "" && (m.Kind == "" || m.Kind == kind)
	}
}

// Selects reports whether an event's payload is to go. caseOf is asked only if that matters.
func (m *Matcher) Selects(e *event.Event, p Payload, caseOf func() (Case, error)) (bool, error) {
	switch {
	case m.Containing != nil:
		return m.inPayload(e, p), nil
	case m.Call != "":
		c, err := caseOf()
		return c.InTree(m.Call), err
	case m.Memory != nil && !memory.Streams.Has(e.Stream):
		return true, nil
	case m.Memory != nil:
		slot := memory.SlotOf(e.Fact)
		return slot.Scope == m.Memory.Scope && (m.Memory.Key == "" || m.Memory.Key == slot.Key), nil
	case !m.Event.IsZero():
		return true, nil
	default:
		return e.Recorded.Before(m.Before), nil
	}
}

// Misses reports whether what was asked for is in the part of an event that cannot be erased.
func (m *Matcher) Misses(e *event.Event, p Payload) bool {
	if m.Containing != nil {
		return m.text.In(p.Rest())
	}
	return !m.Event.IsZero() && p.IsEmpty() && !e.Erased
}

func (m *Matcher) inPayload(e *event.Event, p Payload) bool {
	if e.DataBase64 != nil {
		data, _ := base64.StdEncoding.DecodeString(*e.DataBase64) // It was checked when it came.
		if m.text.InBinary(data) {
			return true
		}
	}
	// What no master key opens any more is gone already.
	hidden, _ := m.master.Open(sealedIn(e.Fact))
	return m.text.In([]byte(hidden)) || slices.ContainsFunc(p.Values(), m.text.In)
}

// sealedIn returns what a fact hides of a caller's text under the master key.
func sealedIn(fact event.Fact) access.Sealed {
	switch fact := fact.(type) {
	case guard.Decided:
		return fact.WholeParameters
	case call.WebhookSet:
		return fact.WholeURL
	default:
		return access.Sealed{}
	}
}

// EndsInOutput reports whether the text lies across this piece of output and those before it.
func (m *Matcher) EndsInOutput(e *event.Event) bool {
	if m.Containing == nil || !output.Streams.Has(e.Stream) {
		return false
	}
	written, _ := e.Fact.(output.Written)
	joined := cmp.Or(m.tails[e.Stream], m.olderTails[e.Stream]) + written.Text
	if len(m.tails) >= maxOpenOutputs {
		m.olderTails, m.tails = m.tails, map[event.Stream]string{}
	}
	m.tails[e.Stream] = strings.Clone(joined[max(0, len(joined)-m.text.Longest()):])
	return m.text.In([]byte(joined))
}
