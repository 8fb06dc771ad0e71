package audit

import (
	"bytes"
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/access"
)

var someTree = tlog.Tree{N: 7, Hash: tlog.RecordHash(nil)}

// signerOf has had one key for each seed.
func signerOf(t testing.TB, seeds ...byte) Signer {
	var keys []ed25519.PrivateKey
	for _, seed := range seeds {
		keys = append(keys, ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	}
	signer, err := NewSigner("m", "1", keys...)
	require.NoError(t, err)
	return signer
}

// publicOf is a key as an auditor has it.
func publicOf(t testing.TB, seed byte) Key {
	key, err := ParseKey(signerOf(t, seed).String())
	require.NoError(t, err)
	return key
}

func noteOf(t testing.TB, signer Signer) []byte {
	signed, err := signer.Checkpoint(someTree)
	require.NoError(t, err)
	return []byte(signed.Note)
}

func TestAnyKeyThatAMeshHasHadChecksItsLaterCheckpoints(t *testing.T) {
	third := signerOf(t, 1, 2, 3)
	for _, seed := range []byte{1, 2, 3} {
		signer, err := publicOf(t, seed).SignerOf(noteOf(t, third))
		require.NoError(t, err)
		assert.Equal(t, third.String(), signer.String())
		for _, earlier := range []Signer{signerOf(t, 1), signerOf(t, 1, 2), third} {
			tree, err := signer.OpenEarlier(noteOf(t, earlier))
			require.NoError(t, err)
			assert.Equal(t, someTree, tree)
		}
	}
	_, _, _, err := log.ParseCheckpoint(noteOf(t, third), third.Origin(), third.verifier)
	require.NoError(t, err, "a witness's library takes the lines about keys for extensions")
}

func TestAKeyThatWasReplacedMisleadsNobodyWhoKnowsOfTheNext(t *testing.T) {
	afterRotation := noteOf(t, signerOf(t, 1, 2))
	for _, stale := range []Signer{signerOf(t, 1), signerOf(t, 1, 9), signerOf(t, 1, 9, 8)} {
		_, err := publicOf(t, 2).OpenCheckpoint(noteOf(t, stale))
		require.ErrorIs(t, err, errOtherKey)

		signer, err := publicOf(t, 1).SignerOf(noteOf(t, stale))
		require.NoError(t, err)
		_, err = signer.OpenEarlier(afterRotation)
		require.ErrorContains(t, err, "a key that had been replaced")
	}
}

func TestEachKeyMustVouchForTheNext(t *testing.T) {
	for name, rotations := range map[string]string{
		"a gap":                                 signerOf(t, 1, 2).rotations + signerOf(t, 8, 9).rotations,
		"another signature":                     strings.Replace(signerOf(t, 8, 9).rotations, publicOf(t, 8).encoded(), publicOf(t, 1).encoded(), 1),
		"a key that the last did not come from": signerOf(t, 1, 2).rotations,
	} {
		stranger := signerOf(t, 9)
		stranger.rotations = rotations
		_, err := publicOf(t, 1).OpenCheckpoint(noteOf(t, stranger))
		require.Error(t, err, name)
	}
}

func TestTheLongestLineOfKeysFitsANote(t *testing.T) {
	const maxNoteBytes = 64 << 10 // What a verifier reads of one.
	assert.Less(t, len(signerOf(t, 1, 2).rotations)*access.MaxGenerations, maxNoteBytes-1000)
}

// No change to a checkpoint makes it vouch for another tree or another key.
func FuzzRotationLines(f *testing.F) {
	signer, first := signerOf(f, 1, 2, 3), publicOf(f, 1)
	genuine := string(noteOf(f, signer))
	for _, text := range []string{
		genuine, strings.ReplaceAll(genuine, "\n", "\r\n"), strings.Replace(genuine, signerOf(f, 1, 2).rotations, "", 1),
		strings.Replace(genuine, rotationWord+" A", rotationWord+" ", 1), "\n" + rotationWord + " \n\n", "x\n" + rotationWord + " AQ== AQ== AQ==\n\nx",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		signedBy, err := first.SignerOf([]byte(text))
		if err != nil {
			require.NotEqual(t, genuine, text)
			return
		}
		tree, err := first.OpenCheckpoint([]byte(text))
		require.NoError(t, err)
		require.Equal(t, []any{someTree, signer.String()}, []any{tree, signedBy.String()})
	})
}
