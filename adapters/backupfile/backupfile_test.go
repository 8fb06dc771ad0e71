package backupfile

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
)

func keyOf(t testing.TB, digit string) access.MasterKey {
	key, err := access.ParseMasterKey(strings.Repeat(digit, 64))
	require.NoError(t, err)
	return key
}

func record(number uint64, revision int64, stored []byte) event.Record {
	return event.Record{Ref: event.Ref{Stream: "m.a-1", Revision: revision}, Position: event.Position{Commit: number, Prepare: number}, Bytes: stored}
}

// few has a gap in its numbers, and a stream that begins above revision 0.
var few = []event.Record{record(1, 7, []byte("one")), record(9, 8, []byte("two\n\x00"))}

func written(t testing.TB, key access.MasterKey, records []event.Record) []byte {
	var file bytes.Buffer
	w := NewWriter(&file)
	require.NoError(t, w.Begin("m", "b1", time.Unix(1e9, 0), key))
	for _, r := range records {
		require.NoError(t, w.Add(r))
	}
	_, _, err := w.End()
	require.NoError(t, err)
	return file.Bytes()
}

// readAll does what a restore does.
func readAll(file []byte, key access.MasterKey, identities ...age.Identity) (records []event.Record, _ error) {
	r, err := Open(bytes.NewReader(file), identities)
	if err != nil {
		return nil, err
	}
	if err := r.Header.CheckKey(key); err != nil {
		return nil, err
	}
	for {
		next, err := r.Next()
		if errors.Is(err, io.EOF) {
			return records, r.CheckSigned(key)
		}
		if err != nil {
			return nil, err
		}
		next.Bytes = bytes.Clone(next.Bytes)
		records = append(records, next)
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	key := keyOf(t, "a")
	file := written(t, key, few)
	read, err := readAll(file, key)
	require.NoError(t, err)
	require.Equal(t, few, read)

	for i := range file {
		_, err := readAll(file[:i], key)
		require.ErrorIs(t, err, ErrCut, "cut at %d", i)
		changed := bytes.Clone(file)
		changed[i] ^= 1
		_, err = readAll(changed, key)
		require.True(t, errors.Is(err, ErrAltered) || errors.Is(err, ErrCut) || errors.Is(err, ErrNotABackup), "byte %d: %v", i, err)
	}
	_, err = readAll(append(file, 0), key)
	require.ErrorContains(t, err, "goes on after its end")
	_, err = readAll(file, keyOf(t, "b"))
	require.ErrorContains(t, err, key.Fingerprint())
}

func TestABackupThatWasRewrittenWithANewChecksumIsRefused(t *testing.T) {
	key := keyOf(t, "a")
	whole, shorter := written(t, key, few), written(t, key, few[:1])
	forged := slices.Concat(shorter[:len(shorter)-macBytes], whole[len(whole)-macBytes:])
	_, err := readAll(forged, key)
	require.ErrorContains(t, err, "the master key did not sign it")
}

func TestAnEncryptedBackupNeedsItsIdentityAndAllItsBytes(t *testing.T) {
	key := keyOf(t, "a")
	large := make([]byte, blockBytes+1)
	rand.Read(large)
	records := append(slices.Clone(few), record(10, 9, large), record(11, 10, []byte("last")))
	mine, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	other, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	recipients, err := ParseRecipients([]byte("# mine\r\n\r\n  " + mine.Recipient().String() + " \r\n"))
	require.NoError(t, err)
	var file bytes.Buffer
	plain := written(t, key, records)
	_, err = Save(&file, bytes.NewReader(plain), recipients)
	require.NoError(t, err)

	read, err := readAll(file.Bytes(), key, other, mine)
	require.NoError(t, err)
	assert.Equal(t, records, read)
	_, err = readAll(file.Bytes(), key)
	require.ErrorIs(t, err, ErrNeedsIdentity)
	_, err = readAll(file.Bytes(), key, other)
	require.ErrorContains(t, err, "not encrypted to any identity")
	for _, size := range []int{30, 170, file.Len() / 2, file.Len() - 1} {
		_, err = readAll(file.Bytes()[:size], key, mine)
		require.ErrorIs(t, err, ErrCut, "cut at %d", size)
	}
	_, err = Save(io.Discard, bytes.NewReader(plain[:len(plain)-1]), recipients)
	require.ErrorIs(t, err, ErrCut)
}

func FuzzOnlyTheBackupItselfIsRead(f *testing.F) {
	key := keyOf(f, "a")
	file := written(f, key, few)
	f.Add(file)
	f.Add([]byte(ageMagic))
	f.Fuzz(func(t *testing.T, given []byte) {
		if _, err := readAll(given, key); err == nil {
			require.Equal(t, file, given)
		}
	})
}

// The fuzzer cannot get past the checksum of a block, so this hands it what is inside.
func FuzzTheEventsOfABlock(f *testing.F) {
	f.Add([]byte("\x01\x07\x05\x03m.a-1one"))
	f.Fuzz(func(t *testing.T, block []byte) {
		r := Reader{unread: block, checksum: []byte{}}
		if err := r.CheckRest(); err != nil {
			require.ErrorIs(t, err, ErrAltered)
		}
	})
}
