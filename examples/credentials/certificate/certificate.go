// Package certificate checks what an agent did, with no server.
package certificate

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/mr-tron/base58"

	"github.com/parley/parley/sdk/go/client"
)

// Certificate is a call's input and output, with the credential that has their hashes.
type Certificate struct {
	Input      any    `json:"input"`
	Output     any    `json:"output"`
	Credential string `json:"credential"`
}

// Statement is the part of a W3C Verifiable Credential that matters here.
type Statement struct {
	ValidFrom time.Time `json:"validFrom"`
	Subject   struct {
		Target     string `json:"target"`
		Status     string `json:"status"`
		InputHash  string `json:"inputHash"`
		OutputHash string `json:"outputHash"`
	} `json:"credentialSubject"`
}

// Verify checks that the mesh with this DID saw a call to target turn the input into the output.
// The DID must come from elsewhere than the certificate, since anyone can sign with a key of their own.
func (c Certificate) Verify(did, target string) (Statement, error) {
	statement, err := open(c.Credential, did)
	if err != nil {
		return Statement{}, err
	}
	subject := statement.Subject
	if subject.Target != target || subject.Status != "succeeded" {
		return Statement{}, fmt.Errorf("the credential is not for a call to %s that succeeded", target)
	}
	if err := checkHash("input", c.Input, subject.InputHash); err != nil {
		return Statement{}, err
	}
	if err := checkHash("output", c.Output, subject.OutputHash); err != nil {
		return Statement{}, err
	}
	return statement, nil
}

func open(jwt, did string) (statement Statement, err error) {
	key, err := keyOf(did)
	if err != nil {
		return statement, err
	}
	signed, err := jose.ParseSignedCompact(jwt, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return statement, fmt.Errorf("read the credential: %w", err)
	}
	payload, err := signed.Verify(key)
	if err != nil {
		return statement, errors.New("the credential is not signed by that mesh")
	}
	err = json.Unmarshal(payload, &statement)
	return statement, err
}

// keyOf reads the public key that a did:key spells out, after two bytes that give its type.
func keyOf(did string) (ed25519.PublicKey, error) {
	decoded, err := base58.Decode(strings.TrimPrefix(did, "did:key:z"))
	key, isEd25519 := bytes.CutPrefix(decoded, []byte{0xed, 0x01})
	if err != nil || !isEd25519 || len(key) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("%q is not the did:key of an Ed25519 key", did)
	}
	return key, nil
}

func checkHash(name string, value any, want string) error {
	form, err := client.Canonical(value)
	if err != nil {
		return fmt.Errorf("the %s: %w", name, err)
	}
	if fmt.Sprintf("%x", sha256.Sum256(form)) != want {
		return fmt.Errorf("the %s is not the one that was signed", name)
	}
	return nil
}
