package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	clientSecret = "the client's secret: 100% its own"
	callbackPath = "/v1/sign-on/callback"
)

// identityProvider is npm's oidc-provider, in a process of its own.
type identityProvider struct{ client }

// startProvider starts one that is down until it has been told of Parley.
func startProvider(t *testing.T) identityProvider {
	packages := os.Getenv("PARLEY_TEST_OIDC")
	if packages == "" && os.Getenv("CI") == "" {
		t.Skip("needs scripts/with-node")
	}
	cmd := exec.CommandContext(t.Context(), os.Getenv("PARLEY_TEST_NODE"), "oidcprovider/provider.mjs")
	cmd.Env = []string{"PARLEY_TEST_OIDC=" + packages}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test has killed it.
		if t.Failed() {
			t.Log("the provider said: ", &stderr)
		}
	})
	issuer, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return identityProvider{client{t: t, url: strings.TrimSpace(issuer)}}
}

// node starts a server that trusts the provider.
func (p identityProvider) node(flags ...string) *server {
	s := newServer(p.t, append(flags, "--oidc-issuer", p.url, "--oidc-client-id", "parley",
		"--oidc-role", "desk=approver", "--oidc-role", "compliance=auditor,ops=admin", "--oidc-approver-group", "treasury=finance")...)
	s.env = []string{sharedKey, "PARLEY_OIDC_CLIENT_SECRET=" + clientSecret}
	s.start()
	return s
}

// steer changes the provider, and returns its state.
func (p identityProvider) steer(format string, args ...any) response {
	return p.ok("POST /test/", fmt.Sprintf(format, args...))
}

func (p identityProvider) register(s *server) {
	p.steer(`{"client":{"redirect":%q,"secret":%q}}`, s.url+callbackPath, clientSecret)
}

func (p identityProvider) person(subject, name, groups string) {
	p.steer(`{"people":{%q:{"name":%q,"groups":%s}}}`, subject, name, groups)
}

// answer signs in at a link as a browser would, and returns the query that the provider sends it back with.
func (p identityProvider) answer(link, subject string) string {
	jar, err := cookiejar.New(nil)
	require.NoError(p.t, err)
	browser := client{t: p.t, http: &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == callbackPath || strings.HasPrefix(next.URL.Path, "/interaction/") {
			return http.ErrUseLastResponse
		}
		return nil
	}}}
	page := browser.do("GET "+link, "").header.Get("Location")
	back, err := url.Parse(browser.do("POST "+p.url+page, "login="+subject).header.Get("Location"))
	require.NoError(p.t, err)
	require.Equal(p.t, callbackPath, back.Path)
	return back.RawQuery
}

// proof begins a sign-on at a node, and returns the members of the body that finishes it.
func (p identityProvider) proof(s *server, subject string) string {
	begun := holder{server: s}.ok("POST /v1/sign-on", "{}")
	return fmt.Sprintf(`"flow":%s,"answer":%q`, begun.at("flow"), p.answer(begun.Get("url").Str, subject))
}

func (p identityProvider) logIn(s *server, subject string, fields ...string) holder {
	return s.holderOf(holder{server: s}.ok("POST /v1/login", object(append(fields, p.proof(s, subject))...)))
}

// accessToken gets a JWT for a resource, as an MCP client does.
func (p identityProvider) accessToken(s *server, subject, resource string) string {
	// These are the example of RFC 7636.
	const verifier, challenge = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
	common := url.Values{"client_id": {"mcp-client"}, "redirect_uri": {s.url + callbackPath}, "resource": {resource}}.Encode()
	answer, err := url.ParseQuery(p.answer(p.url+"/auth?response_type=code&scope=openid+mcp&code_challenge_method=S256&code_challenge="+challenge+"&"+common, subject))
	require.NoError(p.t, err)
	return p.ok("POST /token", "grant_type=authorization_code&code_verifier="+verifier+"&code="+answer.Get("code")+"&"+common).Get("access_token").Str
}

// laptop is the command line of a person who has no token, with a home of their own.
type laptop struct {
	server *server
	home   string
}

func (l laptop) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.server.t.Context(), binary, args...)
	cmd.Env = []string{promptExit, "HOME=" + l.home, "PARLEY_URL=" + l.server.url}
	return cmd
}

// run returns all that a command printed, whether or not it succeeded.
func (l laptop) run(args ...string) string {
	output, _ := l.command(args...).CombinedOutput()
	return string(output)
}

// logIn runs parley login. visit gets the link, and returns whatever the person then pastes.
func (l laptop) logIn(visit func(link string) (pasted string), flags ...string) string {
	t := l.server.t
	cmd := l.command(append([]string{"login", "--print"}, flags...)...)
	keyboard, err := cmd.StdinPipe()
	require.NoError(t, err)
	screen, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	lines := bufio.NewReader(screen)
	var line string
	for !strings.HasPrefix(line, "http") {
		before := line
		line, err = lines.ReadString('\n')
		require.NoError(t, err, before)
	}
	fmt.Fprint(keyboard, visit(strings.TrimSpace(line)))
	rest, err := io.ReadAll(lines)
	require.NoError(t, err)
	require.NoError(t, cmd.Wait(), "%s", rest)
	return string(rest)
}

// arrive waits until the tab has loaded a page of a server. An expression fails while one page replaces another, so it asks again.
func (b tab) arrive(base string) {
	b.t.Helper()
	eventually(b.t, "a page of "+base, func() bool {
		at, _ := b.try(`document.readyState === "complete" && location.href`)
		return strings.HasPrefix(at, base)
	})
}

// signInAs fills in the provider's page.
func (b tab) signInAs(p identityProvider, subject string) {
	b.t.Helper()
	b.arrive(p.url)
	b.fill("[name=login]", subject)
	b.eval(`setTimeout(() => document.querySelector("button").click())`)
}
