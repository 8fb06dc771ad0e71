// Package audit holds what lets an outsider check the log: an RFC 6962 tree over
// its lasting events, and signed checkpoints of that tree.
package audit

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/notice"
)

// StreamID is the id of the one stream in Streams.
const StreamID = "main"

// NoticePrefix begins the id of a notice that tells of a checkpoint.
const NoticePrefix = "checkpoint."

// Streams is the category of signed checkpoints.
var Streams = event.Category{Name: "audit", Loading: event.LastEvent, Facts: []event.Fact{Checkpoint{}}}

// IsEcho reports whether a stream holds checkpoints, or the notices that tell of them.
// Their events call for no new checkpoint, or each checkpoint would cause the next.
func IsEcho(stream event.Stream) bool {
	return Streams.Has(stream) || notice.Streams.Has(stream) && strings.HasPrefix(stream.ID(), NoticePrefix)
}

// Checkpoint vouches for the first Size lasting events.
type Checkpoint struct {
	Size int64  `json:"size"`
	Root string `json:"root" doc:"The tree's hash, in base64."`
	Note string `json:"note" doc:"The two, signed, in the C2SP tlog-checkpoint format."`
}

func (Checkpoint) Header() event.Envelope {
	return event.Envelope{Type: "parley.audit.checkpointed.v1"}
}

// Evolve applies one event. The last event alone fixes the state.
func (c Checkpoint) Evolve(e event.Event) Checkpoint {
	if next, ok := e.Fact.(Checkpoint); ok {
		return next
	}
	return c
}

// Key checks what one mesh has signed, with that key or with any that it has vouched for.
type Key struct {
	verifier note.Verifier
	public   ed25519.PublicKey
	text     string
	// before are the mesh's earlier keys, oldest first, as far as they are known.
	before []Key
}

var errNotKey = errors.New("the key is not one that 'parley audit key' printed, or was not copied whole")

// ParseKey reads a key in the form of a signed note's verifier, which is name+hash+key.
func ParseKey(text string) (Key, error) {
	verifier, err := note.NewVerifier(strings.TrimSpace(text))
	if err != nil {
		return Key{}, errNotKey
	}
	return decodeKey(verifier.Name(), Key{text: strings.TrimSpace(text)}.encoded())
}

// decodeKey reads the last part of a verifier: the base64 of a byte for the algorithm, and the public key.
func decodeKey(origin, encoded string) (Key, error) {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(decoded) == 0 {
		return Key{}, errNotKey
	}
	return newKey(origin, decoded[1:])
}

func newKey(origin string, public ed25519.PublicKey) (Key, error) {
	text, err := note.NewEd25519VerifierKey(origin, public)
	if err != nil {
		return Key{}, err
	}
	verifier, err := note.NewVerifier(text)
	return Key{verifier: verifier, public: public, text: text}, err
}

// String is the key as ParseKey reads it.
func (k Key) String() string { return k.text }

func (k Key) encoded() string { return strings.SplitN(k.text, "+", 3)[2] }

func (k Key) is(other Key) bool { return k.text == other.text }

// Origin names the log, and is the first line of its checkpoints.
func (k Key) Origin() string { return k.verifier.Name() }

// Open returns the text of a note that the key has signed, or a later one.
func (k Key) Open(signed []byte) (string, error) {
	text, _, err := k.open(signed)
	return text, err
}

func (k Key) open(signed []byte) (text string, signer Key, err error) {
	signed = trimNote(signed)
	// Until the signature is checked, the text serves only to say whose that should be.
	text, rotations := splitRotations(string(signed[:bytes.LastIndex(signed, []byte("\n\n"))+1]))
	if signer, err = k.follow(rotations); err != nil {
		return "", Key{}, err
	}
	_, err = note.Open(signed, note.VerifierList(signer.verifier))
	if _, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		return "", Key{}, errOtherKey
	}
	if _, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return "", Key{}, errChanged
	}
	if err != nil {
		return "", Key{}, errors.New("is not a signed note")
	}
	return text, signer, nil
}

// trimNote undoes what an editor or a terminal adds. That is safe, since a note that Parley signs has no
// byte order mark, no blank end, and no white space around a line.
func trimNote(signed []byte) (clean []byte) {
	for line := range bytes.Lines(bytes.TrimSpace(bytes.TrimPrefix(signed, []byte("\ufeff")))) {
		clean = append(append(clean, bytes.TrimSpace(line)...), '\n')
	}
	return clean
}

// OpenCheckpoint returns the tree that a checkpoint vouches for.
func (k Key) OpenCheckpoint(signed []byte) (tree tlog.Tree, err error) {
	text, err := k.Open(signed)
	if err != nil {
		return tree, err
	}
	return k.readCheckpoint(text)
}

func (k Key) readCheckpoint(text string) (tree tlog.Tree, _ error) {
	errNotCheckpoint := errors.New("is not a checkpoint of this log")
	lines := strings.Split(text, "\n")
	if len(lines) <= 3 || lines[0] != k.Origin() {
		return tree, errNotCheckpoint
	}
	size, err := strconv.ParseUint(lines[1], 10, 62)
	if err != nil || size == 0 {
		return tree, errNotCheckpoint
	}
	root, err := tlog.ParseHash(lines[2])
	if err != nil {
		return tree, errNotCheckpoint
	}
	return tlog.Tree{N: int64(size), Hash: root}, nil
}

// Signer signs for one mesh.
type Signer struct {
	Key
	private ed25519.PrivateKey
	// rotations are the lines that lead from the mesh's first key to this one.
	rotations string
}

// NewSigner signs with the last of the keys that a mesh has had. It names the log for its
// first event, so that two logs under one master key cannot pose as each other.
func NewSigner(mesh, logID string, keys ...ed25519.PrivateKey) (s Signer, _ error) {
	for i, private := range keys {
		key, err := newKey("parley/"+mesh+"/"+logID, private.Public().(ed25519.PublicKey))
		if err != nil {
			return Signer{}, err
		}
		if i > 0 {
			key.before = append(s.before, s.Key) //nolint:gocritic // The signer before is dropped.
			s.rotations += s.rotationLine(key)
		}
		s.Key, s.private = key, private
	}
	return s, nil
}

// Note signs text that ends in a newline.
func (s Signer) Note(text string) ([]byte, error) {
	return note.Sign(&note.Note{Text: text + s.rotations}, noteSigner{s.verifier, s.private})
}

type noteSigner struct {
	note.Verifier
	private ed25519.PrivateKey
}

func (s noteSigner) Sign(message []byte) ([]byte, error) {
	return ed25519.Sign(s.private, message), nil
}

// Checkpoint signs a tree.
func (s Signer) Checkpoint(tree tlog.Tree) (Checkpoint, error) {
	signed, err := s.Note(fmt.Sprintf("%s\n%d\n%s\n", s.Origin(), tree.N, tree.Hash))
	return Checkpoint{tree.N, tree.Hash.String(), string(signed)}, err
}
