// Package audit signs checkpoints of the log, and gives outsiders what they need to check it: exports, proofs, evidence and credentials.
package audit

import (
	"context"
	"crypto/ed25519"
	"slices"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/credential"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/receipt"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/audit"
)

// Calls gives the tree that a call is in.
type Calls interface {
	Tree(ctx context.Context, callID string) (call.Tree, error)
}

// Deliveries are what triggers have received.
type Deliveries interface {
	Delivery(ctx context.Context, id string) (trigger.Delivery, error)
	Arrival(ctx context.Context, id string) (event.Event, trigger.Received, error)
}

// Approvals gives one to a caller who may see it.
type Approvals interface {
	Approval(ctx context.Context, by command.Caller, id string, wait time.Duration) (approval.Approval, error)
}

// Receipts waits for those that are due.
type Receipts interface {
	AwaitSealed(ctx context.Context, by access.Principal) (receipt.Head, error)
}

// Trust is told before a caller is shown payloads from all over the log.
type Trust interface {
	ReadAnything(ctx context.Context, by command.Caller) error
}

// Keys are those that payloads are encrypted under.
type Keys interface {
	Key(ctx context.Context, id erasure.KeyID) (erasure.Key, error)
}

// Dependencies are those of the Service.
type Dependencies struct {
	Node         *command.Node
	Directory    *directory.Directory
	Tree         *view.Reader
	EvidenceView *view.EvidenceReader
	Repeats      command.Index
	MasterKey    access.MasterKey
	Checkpoints  *command.Streams[audit.Checkpoint]
	// Stint is how many events the scrub hashes at a time, or 0 for the default.
	Stint int64
	// Interval is how often a checkpoint is signed, if the log has grown.
	Interval time.Duration

	Calls      Calls
	Deliveries Deliveries
	Approvals  Approvals
	Receipts   Receipts
	Trust      Trust
	Keys       Keys
}

// Service is the feature. It signs for as long as the log agrees with what the mesh has signed before.
type Service struct {
	Dependencies
	// signing is that of the last master key that was asked for.
	signing atomic.Pointer[signing]
	// checked closes once the scrub lets the node sign, and contradicted once there is a contradiction.
	checked, contradicted chan struct{}
	contradiction         atomic.Pointer[fault.Error]
}

// New returns a service that signs nothing until Scrub has begun.
func New(dependencies Dependencies) (s *Service, err error) {
	s = &Service{Dependencies: dependencies, checked: make(chan struct{}), contradicted: make(chan struct{})}
	_, err = s.signer()
	return s, err
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{reactor.Every("notary", s.Interval, s.signCheckpoints)}
}

func (s *Service) meshKey() ed25519.PrivateKey { return s.MasterKey.SigningKey(s.Node.Mesh) }

// signing is what the mesh signs with under one master key.
type signing struct {
	audit.Signer
	// public has the public key of each master key so far, oldest first.
	public []SigningKey
}

func (s *Service) signer() (*signing, error) {
	if known := s.signing.Load(); known != nil && len(known.public) == s.MasterKey.Generation() {
		return known, nil
	}
	keys := s.MasterKey.SigningKeys(s.Node.Mesh)
	signer, err := audit.NewSigner(s.Node.Mesh, s.Directory.LogID(), keys...)
	if err != nil {
		return nil, err
	}
	current := &signing{Signer: signer}
	for i, key := range slices.Concat(signer.Before(), []audit.Key{signer.Key}) {
		current.public = append(current.public, SigningKey{key.String(), credential.DIDOf(keys[i])})
	}
	s.signing.Store(current)
	return current, nil
}

// SigningKey is the public half of a key that the mesh signs with, or did.
type SigningKey struct {
	Key string         `json:"key" doc:"Checks checkpoints and packs. It is a signed note's verifier key."`
	DID credential.DID `json:"did" doc:"The same key, as the issuer of credentials."`
}

// PublicKey is what an outsider needs to check the mesh's signatures.
type PublicKey struct {
	SigningKey
	Origin  string       `json:"origin" doc:"The first line of each checkpoint."`
	Earlier []SigningKey `json:"earlier,omitempty" doc:"The keys from before each rotation of the master key, oldest first."`
}

// PublicKey needs no caller.
func (s *Service) PublicKey() (PublicKey, error) {
	signer, err := s.signer()
	if err != nil {
		return PublicKey{}, err
	}
	last := len(signer.public) - 1
	return PublicKey{signer.public[last], signer.Origin(), signer.public[:last]}, nil
}
