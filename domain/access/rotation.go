package access

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// RotationStreamID is the id of the one stream in RotationStreams.
const RotationStreamID = "main"

// RotationStreams says which master key is the current one. It is apart from the control
// stream, which is long, because it has to be read before anything else in the log can be.
var RotationStreams = event.Category{Name: "masterkey", Facts: []event.Fact{Rotated{}}}

// MaxGenerations bounds the keys of one mesh, since each adds a line to every later checkpoint.
const MaxGenerations = 256

// ErrMissingKey says that the log calls for a master key that the node was not given.
var ErrMissingKey = errors.New("give that key in PARLEY_KEY or master.key")

// previousContext keeps a master key from being opened as anything else that is sealed.
var previousContext = []byte("previous master key")

// Rotated records a new master key. The old one is sealed under the new, and never the reverse:
// the new key alone opens all that the log holds, and the old key tells nothing of the new.
type Rotated struct {
	Generation int    `json:"generation" doc:"That of the new key. The mesh's first key is 1."`
	From       string `json:"from_fingerprint"`
	Previous   Sealed `json:"previous" doc:"The old key, sealed under the new."`
	Retire     bool   `json:"retire,omitzero" doc:"The tokens of all earlier keys end at once."`
}

func (f Rotated) Header() event.Envelope {
	return event.Envelope{Type: "parley.master_key.rotated.v1", Subject: strconv.Itoa(f.Generation)}
}

// To is the fingerprint of the new key.
func (f Rotated) To() string { return f.Previous.MasterKey }

// Rotation is one that has been stored.
type Rotation struct {
	Rotated
	By event.Actor
	At time.Time
}

// Rotations is all of them, oldest first.
type Rotations []Rotation

// Evolve applies one event.
func (all Rotations) Evolve(e event.Event) Rotations {
	if fact, ok := e.Fact.(Rotated); ok {
		return append(slices.Clip(all), Rotation{fact, e.Actor, e.Recorded})
	}
	return all
}

// Generation is that of the current key.
func (all Rotations) Generation() int { return len(all) + 1 }

// Add decides on a rotation that was prepared for the key of the time.
func (all Rotations) Add(next Rotated) ([]event.Fact, error) {
	if next.Generation != all.Generation()+1 {
		return nil, fault.RotationRefused.New("another rotation came first; see 'parley keys master'")
	}
	return []event.Fact{next}, nil
}

// RotateTo prepares the rotation to a key that the node was given. It changes nothing: Follow does, once the log has it.
func (k MasterKey) RotateTo(fingerprint string) (Rotated, error) {
	r := k.ring.Load()
	next := find(r.unused(), fingerprint)
	switch {
	case next == nil:
		return Rotated{}, fault.RotationRefused.New("this node has no unused master key with the fingerprint %s", fingerprint)
	case len(r.used) >= MaxGenerations:
		return Rotated{}, fault.LimitReached.New("a mesh can have %d master keys in all", MaxGenerations)
	default:
		return Rotated{Generation: len(r.used) + 1, From: r.current().fingerprint, Previous: next.seal(r.current().secret, previousContext)}, nil
	}
}

// Follow makes the key that the log calls for the current one, and opens the earlier keys with it. origin is the first key's fingerprint.
func (k MasterKey) Follow(origin string, rotations Rotations) error {
	k.changing.Lock()
	defer k.changing.Unlock()
	next := *k.ring.Load()
	if rotations.Generation() < len(next.used) {
		return nil // A later reading of the log came first.
	}
	wanted := origin
	if len(rotations) > 0 {
		wanted = rotations[len(rotations)-1].To()
	}
	key := find(next.all(), wanted)
	if key == nil {
		return next.errMissing(wanted, rotations)
	}
	next.used = []*keySet{key}
	for _, rotation := range slices.Backward(rotations) {
		secret, err := key.open(rotation.Previous, previousContext)
		if err != nil {
			return fmt.Errorf("the record of master key %d is damaged: %w", rotation.Generation, err)
		}
		if key, err = derive(secret); err != nil {
			return err
		}
		next.used = append(next.used, key)
	}
	slices.Reverse(next.used)
	k.ring.Store(&next)
	return nil
}

func (r *ring) errMissing(wanted string, rotations Rotations) error {
	var given []string
	for _, key := range r.given {
		given = append(given, key.fingerprint)
	}
	if len(rotations) == 0 {
		return fmt.Errorf("the log was made with the master key whose fingerprint is %s, not with this one (%s); %w",
			wanted, strings.Join(given, ", "), ErrMissingKey)
	}
	has := "a key that this mesh never had"
	if slices.ContainsFunc(rotations, func(rotation Rotation) bool { return slices.Contains(given, rotation.From) }) {
		has = "an earlier key"
	}
	return fmt.Errorf("the master key was rotated at %s, and this node has only %s (%s); the current one has the fingerprint %s; %w",
		event.FormatTime(rotations[len(rotations)-1].At), has, strings.Join(given, ", "), wanted, ErrMissingKey)
}

// Retire stops taking the word of the keys up to that generation. The current key is never among them.
func (k MasterKey) Retire(generation int) {
	if generation <= k.ring.Load().retired {
		return
	}
	k.changing.Lock()
	defer k.changing.Unlock()
	next := *k.ring.Load()
	next.retired = max(next.retired, min(generation, len(next.used)-1))
	k.ring.Store(&next)
}
