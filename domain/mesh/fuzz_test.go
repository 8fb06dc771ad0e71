package mesh_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/mesh"
)

// An address is also a routing key, so one with a wildcard or a further word would reach other queues.
func FuzzParseAddress(f *testing.F) {
	for _, text := range []string{"broadcast", "broadcast.", "unicast.a:b", "multicast.#", "unicast.a.b", "unicast.", "mesh.departure", "unicast.é"} {
		f.Add(text)
	}
	grammar := regexp.MustCompile(`^(broadcast|(uni|multi)cast\.[\w:-]{1,100})$`)
	f.Fuzz(func(t *testing.T, text string) {
		address, err := mesh.ParseAddress(text)
		require.Equal(t, grammar.MatchString(text), err == nil, "%v", err)
		if err == nil {
			require.EqualValues(t, text, address)
		}
	})
}
