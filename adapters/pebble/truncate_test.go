package pebble_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/logtest"
	"github.com/parley/parley/domain/event"
)

func TestWhatIsTruncatedLeavesEveryFile(t *testing.T) {
	for name, filler := range map[string]int{"from the write-ahead log": 0, "from a table and a recycled write-ahead log": 24} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			log := openTruncatable(t, dir, nil, zerolog.Nop())
			add := func(stream event.Stream, revision int, text string) {
				_, err := log.Append(t.Context(), logtest.Events(t, stream, int64(revision), text))
				require.NoError(t, err)
			}
			filesWith := func(text string) (names []string) {
				paths, err := filepath.Glob(filepath.Join(dir, "*"))
				require.NoError(t, err)
				for _, path := range paths {
					if content, _ := os.ReadFile(path); strings.Contains(string(content), text) {
						names = append(names, filepath.Base(path))
					}
				}
				return names
			}
			secret := rand.Text()
			for revision := range filler {
				add("m.filler-1", revision, strings.Repeat("x", 256<<10))
				if revision == filler/2 {
					add("m.keys-2", 0, secret)
				}
			}
			add("m.keys-1", 0, secret)
			require.NotEmpty(t, filesWith(secret))
			for _, pool := range []event.Stream{"m.keys-1", "m.keys-2"}[:1+min(filler, 1)] {
				add(pool, 1, "kept")
				require.NoError(t, log.Truncate(t.Context(), event.Ref{Stream: pool, Revision: 1}))
			}

			gone, err := log.Reclaim(t.Context())
			require.NoError(t, err)
			assert.True(t, gone)
			assert.Empty(t, filesWith(secret))

			add("m.keys-1", 2, "later")
			require.NoError(t, log.Close())
			log = openTruncatable(t, dir, nil, zerolog.Nop())
			records, err := log.Read(t.Context(), "m.keys-1", 0, 10)
			require.NoError(t, err)
			assert.Len(t, records, 2)
			require.NoError(t, log.Close())
		})
	}
}
