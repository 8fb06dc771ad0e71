package function

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/codec"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/fault"
)

func TestALimitOrARetryPolicyThatMakesNoSenseIsRefused(t *testing.T) {
	for fields, flawed := range map[string]string{
		`"limits":[{"concurrency":0}]`:                   "limits.0.concurrency",
		`"limits":[{"key":"customer"}]`:                  "limits.0.concurrency",
		`"limits":[{"rate":0,"per":"1s"}]`:               "limits.0.rate",
		`"limits":[{"rate":-1,"per":"1s"}]`:              "limits.0.rate",
		`"limits":[{"rate":5}]`:                          "limits.0.per",
		`"limits":[{"rate":5,"per":"0s"}]`:               "limits.0.per",
		`"limits":[{"concurrency":1,"key":"a..b"}]`:      "limits.0.key",
		`"limits":[{"concurrency":1},{"concurrency":2}]`: "limits",
		`"retry":{"max_attempts":101}`:                   "retry.max_attempts",
		`"retry":{"backoff":"soon"}`:                     "retry.backoff",
		`"retry":{"backoff":"1h","max_backoff":"1m"}`:    "retry.max_backoff",
	} {
		var f Function
		require.NoError(t, codec.Decode([]byte(`{"name":"f",`+fields+`}`), &f))
		_, err := CheckAll([]Function{f})
		spec.RequireRefusal(t, err, fault.InvalidField, "functions.0."+flawed)
	}
}

func TestEqualValuesShareALimitsKey(t *testing.T) {
	keyOf := func(value string) string { return Limits{{Key: "id"}}.KeyOf(codec.Raw(`{"id":` + value + `}`)) }
	seen := map[string]bool{}
	for _, spellings := range [][]string{
		{"10", "1e1", "1E+1", "10.0", "100e-1", "0.1e2", `"10"`},
		{"-10", "-1e1"},
		{"0.025", "25e-3", "0.0250"},
		{"0", "-0", "0.0", "0e5"},
		{"1e300", "10e299"},
		{`"1e1"`},
	} {
		key := keyOf(spellings[0])
		require.False(t, seen[key], spellings[0])
		seen[key] = true
		for _, spelling := range spellings {
			require.Equal(t, key, keyOf(spelling), spelling)
		}
	}
	require.Equal(t, "4a44dc15364204a80fe80e9039455cc1", keyOf("10"), "the keys of queued calls are in the log")
}
