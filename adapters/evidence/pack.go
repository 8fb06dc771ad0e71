package evidence

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/receipt"
	auditing "github.com/parley/parley/handlers/audit"
)

const (
	manifestFile  = "manifest.json"
	signatureFile = "manifest.sig"
	proofsFile    = "proofs.jsonl"
	receiptsFile  = "receipts.jsonl"
	approvalsFile = "approvals.jsonl"
	reportFile    = "report.html"

	packFormat = "parley-evidence-pack-1"
)

// Manifest says what a pack is, and what it holds.
type Manifest struct {
	Format string         `json:"format"`
	Origin string         `json:"origin"`
	MadeAt time.Time      `json:"made_at"`
	MadeBy event.Actor    `json:"made_by"`
	Scope  auditing.Scope `json:"scope"`
	Events int            `json:"events"`
	// Withheld counts those of them that are not as they are stored, because their payloads were taken out.
	Withheld int `json:"withheld,omitzero"`
	// Files has the hex SHA-256 of each file but the manifest and its signature.
	Files map[string]string `json:"files"`
}

// signedText is what manifest.sig says. Its first line keeps it from passing for a checkpoint.
func signedText(manifest []byte) string {
	return fmt.Sprintf("%s\n%x\n", packFormat, sha256.Sum256(manifest))
}

// packer writes one file after another, since a ZIP takes no other order.
type packer struct {
	*auditing.Evidence
	zip      *zip.Writer
	manifest Manifest
	// policies and report are gathered while the events are written.
	policies []guard.PolicySet
	report   report
	hasKeys  bool
	// approvals has those whose last event has not been reached yet.
	approvals map[event.Stream]approval.Approval
}

// WritePack writes evidence as a ZIP. It holds only a page of events at a time.
func WritePack(ctx context.Context, out io.Writer, evidence *auditing.Evidence) error {
	p := &packer{Evidence: evidence, zip: zip.NewWriter(out), manifest: Manifest{
		Format: packFormat, Origin: evidence.Signer.Origin(), MadeAt: evidence.MadeAt, MadeBy: evidence.MadeBy,
		Scope: evidence.Scope, Events: evidence.Count(), Files: map[string]string{},
	}}
	p.report = newReport(&p.manifest, evidence)
	p.approvals = map[event.Stream]approval.Approval{}
	prove := evidence.Prover(ctx)
	writeProof := func(w io.Writer, leaf auditing.Leaf, _ *event.Event) error {
		proof, err := prove(leaf)
		if err != nil {
			return err
		}
		line := packProof{Inclusion: proof}
		if leaf.Withheld != nil {
			line.Leaf = new(tlog.RecordHash(leaf.Stored))
		}
		return codec.WriteLine(w, line)
	}
	if err := p.lines(ctx, EventsFile, p.writeEvent); err != nil {
		return err
	}
	if err := p.lines(ctx, proofsFile, writeProof); err != nil {
		return err
	}
	if p.hasKeys {
		if err := p.lines(ctx, KeysFile, writeKey); err != nil {
			return err
		}
	}
	if err := p.lines(ctx, receiptsFile, writeReceipt); err != nil {
		return err
	}
	if err := p.lines(ctx, approvalsFile, p.writeApproval); err != nil {
		return err
	}
	return p.finish()
}

// lines makes a file of what write says about each event.
func (p *packer) lines(ctx context.Context, name string, write func(io.Writer, auditing.Leaf, *event.Event) error) error {
	return p.file(name, func(w io.Writer) error {
		return p.Each(ctx, func(leaf auditing.Leaf, e *event.Event) error { return write(w, leaf, e) })
	})
}

func (p *packer) writeEvent(w io.Writer, leaf auditing.Leaf, e *event.Event) error {
	if policy, ok := e.Fact.(guard.PolicySet); ok {
		p.policies = append(p.policies, policy)
	}
	p.report.note(leaf.Index, e)
	p.hasKeys = p.hasKeys || leaf.Key != nil
	line := leaf.Stored
	if leaf.Withheld != nil {
		line = leaf.Withheld
		p.manifest.Withheld++
	}
	_, err := fmt.Fprintf(w, "%s\n", line)
	return err
}

func writeKey(w io.Writer, leaf auditing.Leaf, _ *event.Event) error {
	if leaf.Key == nil {
		return nil
	}
	return codec.WriteLine(w, leaf.Key)
}

func writeReceipt(w io.Writer, _ auditing.Leaf, e *event.Event) error {
	if !receipt.Streams.Has(e.Stream) {
		return nil
	}
	return codec.WriteLine(w, e.Data)
}

// writeApproval writes each approval once, as it stands after its last event.
func (p *packer) writeApproval(w io.Writer, leaf auditing.Leaf, e *event.Event) error {
	if _, isAbout := e.Fact.(interface{ Names() approval.Parties }); !isAbout {
		return nil
	}
	state := p.approvals[e.Stream].Evolve(*e)
	if p.report.lastOfApproval[e.Stream] != leaf.Index {
		p.approvals[e.Stream] = state
		return nil
	}
	delete(p.approvals, e.Stream)
	p.report.noteApproval(state)
	return codec.WriteLine(w, state)
}

func (p *packer) finish() error {
	if err := p.text(CheckpointFile, p.Checkpoint.Note); err != nil {
		return err
	}
	for _, policy := range p.policies {
		if err := p.text(policyFile(policy), policy.Source); err != nil {
			return err
		}
	}
	p.report.Policies = p.policies
	if err := p.file(reportFile, p.report.write); err != nil {
		return err
	}
	if err := p.writeManifest(); err != nil {
		return err
	}
	return p.zip.Close()
}

func (p *packer) writeManifest() error {
	manifest, err := json.Marshal(p.manifest, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	signature, err := p.Signer.Note(signedText(manifest))
	if err != nil {
		return err
	}
	if err := p.text(manifestFile, string(manifest)); err != nil {
		return err
	}
	return p.text(signatureFile, string(signature))
}

// policyFile begins with the version, which is unique, and leaves out the one character of a name that Windows refuses.
func policyFile(policy guard.PolicySet) string {
	return fmt.Sprintf("policies/%d-%s.cedar", policy.Version, strings.ReplaceAll(policy.Name, ":", "_"))
}

func (p *packer) file(name string, write func(io.Writer) error) error {
	w, err := p.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: p.MadeAt})
	if err != nil {
		return err
	}
	digest := sha256.New()
	err = write(io.MultiWriter(w, digest))
	p.manifest.Files[name] = hex.EncodeToString(digest.Sum(nil))
	return err
}

func (p *packer) text(name, content string) error {
	return p.file(name, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}
