package canon

import (
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzANumberKeepsItsValue(f *testing.F) {
	for _, seed := range []string{"0", "-0.0", "10", "1e1", "-1.50E+2", "0.025", "25e-3", "1e101", "1e-200", "1e99999999999999999999", "1e-9223372036854775808"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, literal string) {
		form, err := Form([]byte(literal))
		if err != nil || !strings.ContainsAny(string(form[:1]), "-0123456789") {
			return
		}
		number := NumberOf(string(form))
		written := number.String()
		require.Less(t, len(written), len(form)+200)
		if _, exponent, _ := strings.Cut(strings.ToLower(string(form)), "e"); len(exponent) > 4 {
			return
		}
		require.Equal(t, number, NumberOf(written))
		given, _ := new(big.Rat).SetString(string(form))
		kept, _ := new(big.Rat).SetString(written)
		require.Zero(t, given.Cmp(kept), "%s is written as %s", form, written)
	})
}
