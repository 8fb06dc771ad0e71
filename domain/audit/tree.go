package audit

import (
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Frontier computes a tree's hash from its events as they pass, and keeps one hash for each bit of its size.
type Frontier struct {
	Leaves int64
	Peaks  []tlog.Hash
}

// Add takes the stored bytes of the next event.
func (f *Frontier) Add(stored []byte) {
	hash := tlog.RecordHash(stored)
	for below := f.Leaves; below&1 == 1; below >>= 1 {
		last := len(f.Peaks) - 1
		hash = tlog.NodeHash(f.Peaks[last], hash)
		f.Peaks = f.Peaks[:last]
	}
	f.Leaves++
	f.Peaks = append(f.Peaks, hash)
}

// Tree returns the tree of those events. Without any, it is the zero Tree.
func (f *Frontier) Tree() tlog.Tree {
	tree := tlog.Tree{N: f.Leaves}
	for i, peak := range slices.Backward(f.Peaks) {
		if i < len(f.Peaks)-1 {
			peak = tlog.NodeHash(peak, tree.Hash)
		}
		tree.Hash = peak
	}
	return tree
}

// Proof is a path through the tree, as RFC 6962 orders it.
type Proof []string

// ProofOf spells hashes in base64.
func ProofOf(hashes []tlog.Hash) Proof {
	proof := make(Proof, len(hashes))
	for i, hash := range hashes {
		proof[i] = hash.String()
	}
	return proof
}

// Inclusion proves that an event is in a tree.
type Inclusion struct {
	Index  int64 `json:"index" doc:"The event's place among the lasting events, from 0."`
	Size   int64 `json:"size"`
	Hashes Proof `json:"hashes"`
}

// Check refuses a proof that does not lead from the event to the tree's hash.
func (p Inclusion) Check(stored []byte, tree tlog.Tree) error {
	return p.CheckLeaf(tlog.RecordHash(stored), tree)
}

// CheckLeaf is Check for an event of which only the hash is known.
func (p Inclusion) CheckLeaf(leaf tlog.Hash, tree tlog.Tree) (err error) {
	hashes := make([]tlog.Hash, len(p.Hashes))
	for i, text := range p.Hashes {
		if hashes[i], err = tlog.ParseHash(text); err != nil {
			return err
		}
	}
	return tlog.CheckRecord(hashes, tree.N, tree.Hash, p.Index, leaf)
}

// Consistency proves that one tree is the beginning of another.
type Consistency struct {
	From   int64 `json:"from"`
	To     int64 `json:"to"`
	Hashes Proof `json:"hashes"`
}
