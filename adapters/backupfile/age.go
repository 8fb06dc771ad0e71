package backupfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
)

const ageMagic = "age-encryption.org/"

// ErrNeedsIdentity says that a backup is encrypted, and that no identity was given.
var ErrNeedsIdentity = errors.New("it is encrypted; give the file with your age identity in --identity")

// ParseRecipients reads age's public keys, one on each line.
func ParseRecipients(text []byte) ([]age.Recipient, error) {
	recipients, err := age.ParseRecipients(withTrimmedLines(text))
	if err != nil {
		return nil, fmt.Errorf("%w; a recipient is a public key that begins with age1", err)
	}
	return recipients, nil
}

// ParseIdentities reads age's private keys, as age-keygen writes them.
func ParseIdentities(text []byte) ([]age.Identity, error) {
	identities, err := age.ParseIdentities(withTrimmedLines(text))
	if err != nil {
		return nil, fmt.Errorf("%w; an identity is a private key that begins with AGE-SECRET-KEY-", err)
	}
	return identities, nil
}

// withTrimmedLines is needed because age takes a line with a stray space for a key of an unknown type.
func withTrimmedLines(text []byte) io.Reader {
	var trimmed strings.Builder
	for line := range strings.Lines(string(text)) {
		trimmed.WriteString(strings.TrimSpace(line) + "\n")
	}
	return strings.NewReader(trimmed.String())
}

// Save copies a backup to out, encrypted if there are recipients, and checks it on the way.
func Save(out io.Writer, backup io.Reader, recipients []age.Recipient) (*Reader, error) {
	finish := func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := age.Encrypt(out, recipients...)
		if err != nil {
			return nil, err
		}
		out, finish = encrypted, encrypted.Close
	}
	r, err := NewReader(io.TeeReader(backup, out))
	if err != nil {
		return nil, err
	}
	if err := r.CheckRest(); err != nil {
		return nil, err
	}
	return r, finish()
}

// Open is NewReader for a file that may be encrypted.
func Open(file io.Reader, identities []age.Identity) (*Reader, error) {
	in := bufio.NewReader(file)
	start, _ := in.Peek(len(armor.Header)) // The next read meets the same error.
	var encrypted io.Reader
	switch {
	case bytes.HasPrefix(start, []byte(ageMagic)):
		encrypted = in
	case bytes.HasPrefix(start, []byte(armor.Header)):
		encrypted = armor.NewReader(in)
	default:
		return NewReader(in)
	}
	if len(identities) == 0 {
		return nil, ErrNeedsIdentity
	}
	plain, err := age.Decrypt(encrypted, identities...)
	if _, isOthers := errors.AsType[*age.NoIdentityMatchError](err); isOthers {
		return nil, errors.New("it is not encrypted to any identity that was given")
	}
	if err != nil {
		return nil, errDecrypting(err)
	}
	return NewReader(decrypted{plain})
}

// decrypted puts age's errors in the words of a backup.
type decrypted struct{ io.Reader }

func (d decrypted) Read(into []byte) (int, error) {
	n, err := d.Reader.Read(into)
	if err != nil && err != io.EOF { //nolint:errorlint // Only io.EOF itself is the end.
		err = errDecrypting(err)
	}
	return n, err
}

// errDecrypting cannot tell a cut from a change, since the part of a chunk that is left fails to decrypt just as a changed chunk does.
func errDecrypting(cause error) error {
	if _, isDisk := errors.AsType[*fs.PathError](cause); isDisk {
		return cause
	}
	return fmt.Errorf("%w, or %w: %s", ErrCut, ErrAltered, cause.Error())
}
