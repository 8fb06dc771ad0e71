package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHealthAndMetrics(t *testing.T) {
	s := serve(t)
	assert.Contains(t, s.banner, "The admin token is in "+filepath.Join(s.dir, "admin.token"))
	assert.JSONEq(t, `{"status":"ok","checks":{"audit":"ok","log":"ok","server":"ok","views":"ok"}}`, s.get("/readyz").body)
	position := s.agent("alice").send("alice", "1").header.Get("Parley-Position")
	assert.Equal(t, `1`, s.ok("GET /v1/mesh", "", "Parley-Position: "+position).at("message_count"))

	metrics := s.get("/metrics").body
	for _, want := range []string{
		`parley_appends_total{result="ok"} 4`, `parley_appended_events_total{category="messages"} 1`, `parley_append_duration_seconds_count 4`,
		`parley_view_lag_seconds{view="inboxes"} 0`, `parley_reactor_lag_seconds{reactor="watchdog"} `, `parley_reactor_lag_seconds{reactor="presence"} `,
	} {
		assert.Contains(t, metrics, "\n"+want)
	}
	committed, err := os.ReadFile("../schemas/openapi.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(committed), s.get("/openapi.json").body)
}

func TestAPositionThatIsNeverReachedIsWorthARetry(t *testing.T) {
	answer := serve(t).do("GET /v1/mesh", "", "Parley-Position: 999.999")
	answer.refused(503, "unavailable", "")
	assert.Equal(t, "1", answer.header.Get("Retry-After"))
}

func TestRefusalsToStart(t *testing.T) {
	s := serve(t)
	alice := s.agent("alice")
	assert.Contains(t, s.refusal(), "is in use by another parley process")
	busy := newServer(t, "--listen", strings.TrimPrefix(s.url, "http://"))
	assert.Contains(t, busy.refusal(), "choose another address with --listen")
	s.stop()

	s.env = []string{"PARLEY_KEY=" + strings.Repeat("ab", 32)}
	assert.Contains(t, s.refusal(), "the log was made with the master key whose fingerprint is")
	s.env = []string{"PARLEY_KEY=short"}
	assert.Contains(t, s.refusal(), "PARLEY_KEY: a master key must be 64 hex digits")
	s.env = []string{"PARLEY_MESH=other"}
	assert.Contains(t, s.refusal(), `this log belongs to the mesh "parley"`)
	s.env = []string{"PARLEY_SILENCE=soon"}
	assert.Contains(t, s.refusal(), "PARLEY_SILENCE: ")
	s.env = []string{"PARLEY_RATE_LIMIT=-1"}
	assert.Contains(t, s.refusal(), "--rate-limit")
	s.env = nil

	format, keyFile := filepath.Join(s.dir, "format"), filepath.Join(s.dir, "master.key")
	require.NoError(t, os.WriteFile(format, []byte("2\n"), 0o600))
	assert.Contains(t, s.refusal(), "has format 2, and this release of Parley knows formats up to 1")
	require.NoError(t, os.WriteFile(format, []byte("1\r\n"), 0o600))

	key, err := os.ReadFile(keyFile)
	require.NoError(t, err)
	require.NoError(t, os.Remove(keyFile))
	assert.Contains(t, s.refusal(), "the log needs its master key")

	s.env = []string{"PARLEY_KEY=" + string(key)}
	s.start()
	alice.beat()
}

func TestSecretsFromTheEnvironmentStayOffTheDisk(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.token = "a token of the operator's choosing"
	s.env = []string{"PARLEY_ADMIN_TOKEN=" + s.token, "PARLEY_KEY=" + strings.Repeat("ab", 32), "PARLEY_MESH=team_a"}
	s.start()
	alice := s.agent("alice")
	s.ok("POST /v1/messages", `{"to":"alice"}`)
	assert.Equal(t, `["key:admin","team_a.messages-key:admin"]`, alice.next().at("[authid,parleystream]"))
	assert.NoFileExists(t, filepath.Join(s.dir, "admin.token"))
	assert.NoFileExists(t, filepath.Join(s.dir, "master.key"))
}

func loopbackCertificate(t *testing.T) (certFile, keyFile string, trusting *http.Client) {
	// httptest has a certificate for 127.0.0.1, and a client that trusts it.
	donor := httptest.NewTLSServer(nil)
	t.Cleanup(donor.Close)
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile, donor.Client()
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certFile, keyFile, trusting := loopbackCertificate(t)

	assert.Contains(t, newServer(t, "--tls-cert", certFile).refusal(), "--tls-cert and --tls-key go together")
	s := newServer(t, "--tls-cert", certFile, "--tls-key", keyFile)
	s.http = trusting
	s.start()
	assert.Contains(t, s.url, "https://")
	assert.Equal(t, "online", s.agent("alice").connect().call("heartbeat", "{}").Get("status").Str)
}

func TestShutdownAnswersWhatItHasTakenOn(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice").connect(), s.agent("bob")
	for i := range 500 {
		alice.write(`{"command":"send","id":%d,"body":{"to":"bob","payload":%d}}`, i, i)
	}
	confirmed := 1
	require.Equal(t, "reply", alice.answer().Get("type").Str)
	s.signal(syscall.SIGTERM)
	for {
		frame, err := alice.read()
		if err != nil {
			assert.Equal(t, websocket.StatusTryAgainLater, websocket.CloseStatus(err))
			break
		}
		if frame.Get("type").Str == "reply" {
			confirmed++
		}
	}
	s.awaitCleanExit()
	assert.NotContains(t, s.stderr.String(), "cutting off")

	s.start()
	assert.EqualValues(t, confirmed, bob.inbox("limit=1000").Get("items.#").Int())
}
