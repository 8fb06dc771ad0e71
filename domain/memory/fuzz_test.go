package memory

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
)

// An embedding of any scale is as like itself as can be, and no more.
func FuzzParseVector(f *testing.F) {
	for _, embedding := range []string{"[0.1,-0.9]", "[1e308,1e308]", "[5e-324,5e-324]", "[0]", "[null]", "[1e400]"} {
		f.Add([]byte(embedding))
	}
	f.Fuzz(func(t *testing.T, embedding []byte) {
		if vector, err := ParseVector(embedding); err != nil {
			require.ErrorIs(t, err, fault.InvalidField)
		} else {
			require.InDelta(t, 1, vector.Cosine(vector), 1e-9)
		}
	})
}

// A scope has one spelling, which means the same to every agent.
func FuzzScope(f *testing.F) {
	for _, scope := range []string{"global", "global:", "agent", "agent:a:b", "session:/", "tree:0123456789abcdef0123456789abcdef.2"} {
		f.Add(scope)
	}
	spelling := regexp.MustCompile(`^(global|(agent|session):[\w:-]{1,100}|tree:[0-9a-f-]{32,36})$`)
	f.Fuzz(func(t *testing.T, text string) {
		scope, err := Scope(text).Resolve(access.Principal{Actor: "agent:a"})
		if err != nil {
			require.NotRegexp(t, spelling, text)
			return
		}
		require.Regexp(t, spelling, scope)
		again, err := scope.Resolve(access.Principal{Actor: "agent:b"})
		require.NoError(t, err)
		require.Equal(t, scope, again)
	})
}
