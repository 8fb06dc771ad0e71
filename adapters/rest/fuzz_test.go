package rest

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// An attribute arrives as it was meant in each spelling of the CloudEvents HTTP binding: percent-encoded,
// or in a quoted string, where a backslash may stand before any character.
func FuzzBinaryHeader(f *testing.F) {
	for _, value := range []string{"plain", "Euro € 😀", `"a\b" 100%`, `"`, "%zz", "\xff"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		parse := func(spelling string) (event.Envelope, error) {
			header := http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"/s"}, "Ce-Type": {"t"}, "Ce-Subject": {spelling}}
			require.Empty(t, modeOf(header, nil))
			return parseBinary(header, nil)
		}
		if _, err := parse(value); err != nil {
			require.ErrorAs(t, err, new(*fault.Error))
		}
		encoded := url.PathEscape(value)
		for _, spelling := range []string{
			encoded, `"` + strings.NewReplacer("%", "%25", `"`, `\"`, `\`, `\\`).Replace(value) + `"`, `"\` + strings.Join(strings.Split(encoded, ""), `\`) + `"`,
		} {
			if envelope, err := parse(spelling); event.Flaw("subject", value) == "" {
				require.NoError(t, err, spelling)
				require.Equal(t, value, envelope.Subject, spelling)
			} else if value != "" {
				require.Error(t, err, spelling)
			}
		}
	})
}
