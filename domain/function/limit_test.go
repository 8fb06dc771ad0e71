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
