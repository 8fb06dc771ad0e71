package e2e

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const financePolicy = `@decision("require_approval") @approver_group("finance") permit (principal, action, resource);`

func TestAPersonSignsOnToTheConsoleAndTheCommandLine(t *testing.T) {
	t.Parallel()
	p := startProvider(t)
	s := p.node("--oidc-recheck=5s")
	s.flags = append(s.flags, "--listen", strings.TrimPrefix(s.url, "http://"))
	s.policy("money", financePolicy)
	b, asked := browse(t), s.agent("bot").ask(refund)
	const name = "Dana " + markup
	signOn := func(subject string) {
		b.press("Continue with")
		b.signInAs(p, subject)
		b.arrive(s.url)
	}

	b.open(s.url + "/#/approvals/" + asked.id)
	b.press("Continue with")
	b.see("the provider cannot be reached")
	p.register(s)
	p.person("u-17", name, `["desk","treasury","choir"]`)
	signOn("u-17")
	b.see("Needs the group", "finance")
	assert.Equal(t, s.url+"/#/approvals/"+asked.id, b.eval("location"), "the code is out of the address, and the view is the one asked for")
	assert.Equal(t, "0", b.eval("sessionStorage.length + document.cookie.length"))
	b.click("main .primary")
	b.see("approved it.", "Answered by\n"+name)
	assert.Equal(t, "0", b.count("main img, .viewer img"))

	receipts := s.get("/v1/receipts")
	assert.Equal(t, `["`+p.url+`","u-17"]`, receipts.at(`items.#(decision=="approved").[approver_issuer,approver_subject]`))
	assert.Equal(t, "true", s.ok("POST /aegis/v1/receipts/verify-chain", `{"receipts":`+receipts.at("items")+`}`).at("verified"))
	assert.Equal(t, name, s.ok("POST /v1/query", `{"sql":"SELECT decided_by_name FROM approvals"}`).Get("rows.0.0").Str)

	console := b.eval("location")
	dana := laptop{s, t.TempDir()}
	assert.Contains(t, dana.run("approvals"), "parley login")
	assert.Contains(t, dana.logIn(func(link string) string {
		b.open(link)
		b.signInAs(p, "u-17")
		return ""
	}), "as "+name+" (approver)")
	eventually(t, "the page of parley login", func() bool {
		page, _ := b.try("document.body.innerText")
		return strings.Contains(page, "Go back to the terminal")
	})
	s.restart()
	assert.Contains(t, dana.run("approvals", "show", asked.id), name)
	assert.Contains(t, dana.run("keys"), "that takes the role admin or auditor")
	files, err := filepath.Glob(filepath.Join(dana.home, ".config/parley/logins/*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	info, err := os.Stat(files[0])
	require.NoError(t, err)
	assert.Zero(t, info.Mode().Perm()&0o077)
	copied := holder{s, "", strings.TrimSpace(readFile(t, files[0]))}

	// Each login ends by itself.
	b.open(console)
	b.press("Sign out")
	b.see("Sign in")
	copied.ok("GET /v1/approvals", "")
	assert.Contains(t, dana.run("logout"), "Signed out")
	assert.NoFileExists(t, files[0])
	copied.do("GET /v1/approvals", "").refused(401, "unauthenticated", "")
	assert.Equal(t, `["you signed out","you signed out"]`, s.history("parley.login.ended.v1").at("items.#.data.reason"))

	signOn("u-17")
	b.see("approved it.")
	p.person("u-17", name, `["choir"]`)
	b.see("You were signed out", "none of your groups at the provider has a role")
	signOn("u-17")
	b.see("Sign in", "none of your groups at the provider has a role")

	s.stop()
	stored := s.stderr.String() + contentOf(t, s.dir)
	s.start()
	require.Contains(t, stored, "sealed_refresh_token", "the search must be able to see logins")
	secrets := []string{clientSecret, copied.token}
	for _, token := range p.steer("{}").Get("tokens").Array() {
		secrets = append(secrets, token.Str)
	}
	require.Greater(t, len(secrets), 10)
	for _, secret := range secrets {
		assert.Zero(t, strings.Count(stored, secret[len(secret)-30:]))
	}
}

func contentOf(t *testing.T, dir string) string {
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all.WriteString(readFile(t, path))
		}
		return err
	}))
	return all.String()
}

func TestGroupsFollowTheProviderOnEveryNode(t *testing.T) {
	t.Parallel()
	const recheck = 5 * time.Second
	p := startProvider(t)
	_, store := standIn(t)
	a := p.node("--eventstore", store, "--oidc-recheck", recheck.String())
	b := p.node("--eventstore", store, "--oidc-recheck", recheck.String(), "--public-url", a.url)
	visitor := holder{server: b}
	p.register(a)
	p.person("u-1", "Omar", `["ops","compliance","treasury"]`)
	p.person("u-2", "Guest", `["choir","treasury"]`)
	a.policy("money", financePolicy)
	bot := a.agent("bot", declares("work"))
	controlEvents := func() int64 {
		return a.ok("GET /v1/events?stream=parley.control-main", "", "Parley-Position: "+b.get("/v1/keys").header.Get("Parley-Position")).Get("items.#").Int()
	}
	refusal := func(body, cause string) {
		t.Helper()
		answer := visitor.do("POST /v1/login", body)
		assert.Contains(t, []int{401, 403}, answer.status)
		assert.Contains(t, answer.Get("detail").Str, cause)
	}

	before := controlEvents()
	refusal(object(p.proof(a, "u-2")), "none of your groups")
	refusal(object(p.proof(a, "nobody")), "access_denied")
	refusal(object(p.proof(a, "u-1"), `"role":"approver"`), "but only admin, auditor")
	proof := p.proof(a, "u-1")
	refusal(object(strings.Replace(proof, `"flow":"`, `"flow":"another`, 1)), "not for a sign-in that began here")
	refusal(object(strings.Replace(proof, "iss=http", "iss=https", 1)), "comes from the issuer")
	assert.Equal(t, before, controlEvents(), "whoever gets nothing leaves nothing")
	b.restart()
	b.holderOf(visitor.ok("POST /v1/login", object(proof))).ok("GET /v1/keys", "")
	refusal(object(proof), "works once")

	omar, asAuditor := p.logIn(a, "u-1"), p.logIn(b, "u-1", `"role":"auditor"`)
	omar.ok("POST /v1/keys", `{"name":"made by a person","role":"analyst"}`)
	asAuditor.do("POST /v1/keys", `{"name":"n","role":"admin"}`).refused(403, "forbidden", "")
	assert.Equal(t, before+2, controlEvents(), "that key, and one for the person however often they sign in")
	keyID := strings.TrimPrefix(omar.ok("GET /v1/session", "").Get("actor").Str, "key:")

	// A login that has lain idle is checked before any request is answered. The provider would end it if two sent the same refresh token.
	refreshes := p.steer("{}").Get("refreshes").Int()
	time.Sleep(recheck)
	var burst sync.WaitGroup
	for _, node := range slices.Repeat([]*server{a, b}, 6) {
		burst.Go(func() {
			answer, err := omar.on(node).client().try("GET /v1/session", "")
			if assert.NoError(t, err) {
				assert.Equal(t, `["Omar","admin",["finance"]]`, answer.at("[name,role,groups]"), answer.body)
			}
		})
	}
	burst.Wait()
	assert.Equal(t, refreshes+1, p.steer("{}").Get("refreshes").Int())

	call := bot.call("bot.work", "{}")
	output := "/v1/output?token=" + omar.ok("POST /v1/calls/"+call+"/output/tokens", "{}").Get("token").Str
	visitor.client().stream(output)

	p.steer(`{"down":true}`)
	eventually(t, "the provider's word grows old", func() bool { return omar.do("GET /v1/keys", "").status == 503 })
	assert.Contains(t, omar.on(b).do("GET /v1/keys", "").Get("detail").Str, "token endpoint answered 503")
	a.get("/v1/keys")
	p.steer(`{"down":false}`)
	eventually(t, "the login works again", func() bool { return omar.do("GET /v1/keys", "").status == 200 })

	// Only a request that began before the time was up may still have the group.
	asked := bot.ask(refund)
	p.person("u-1", "Omar", `["ops","compliance"]`)
	deadline := time.Now().Add(recheck)
	eventually(t, "the approver group is gone", func() bool {
		began := time.Now()
		hasGroup := omar.on(b).ok("GET /v1/session", "").Get("groups").Exists()
		require.False(t, hasGroup && began.After(deadline))
		return !hasGroup
	})
	omar.do(asked.route("approve"), asked.body()).refused(403, "forbidden", "")

	socket, stream := omar.on(b).dial("/v1/connect"), omar.client().follow("type=parley.message.sent.v1")
	stream()
	p.person("u-1", "Omar", `["desk"]`)
	assert.Equal(t, "unauthenticated", socket.closure().Reason)
	bot.send("bot", `"not for an approver"`)
	assert.Contains(t, gjson.Get(stream()["data"], "detail").Str, "your role has changed from admin to approver")
	assert.Nil(t, stream())
	omar.ok("GET /v1/approvals", "")
	visitor.do("GET "+output, "").refused(401, "unauthenticated", "")
	assert.Contains(t, asAuditor.do("GET /v1/keys", "").Get("detail").Str, `do not give the role "auditor"`)
	eventually(t, "the list of keys follows", func() bool {
		return a.get("/v1/keys").at(`items.#(name=="Omar").[role,identity.subject]`) == `["approver","u-1"]`
	})

	a.ok("POST /v1/keys/"+keyID+"/expire", "")
	omar.do("GET /v1/session", "").refused(401, "token_expired", "")
	overSSH := laptop{b, t.TempDir()}
	assert.Contains(t, overSSH.logIn(func(link string) string {
		return "a slip\r\n http://127.0.0.1:1" + callbackPath + "?" + p.answer(link, "u-1") + "\r\n"
	}), "as Omar (approver)")
	assert.Contains(t, overSSH.run("approvals"), asked.id)
	b.ok("POST /v1/keys/"+b.get("/v1/keys").Get(`items.#(name=="Omar")#|#(status=="active").id`).Str+"/revoke", "")
	assert.Contains(t, overSSH.run("approvals"), "was revoked")
	refusal(object(p.proof(a, "u-1")), "an admin has revoked your key")
}

func TestAnMCPClientSignsOnWithTheProvidersToken(t *testing.T) {
	t.Parallel()
	p, another := startProvider(t), startProvider(t)
	s := p.node()
	for _, provider := range []identityProvider{p, another} {
		provider.register(s)
		provider.person("u-1", "Ada", `["compliance"]`)
	}
	challenge := holder{server: s}.do("POST /mcp", "{}").header.Get("Www-Authenticate")
	address, err := url.Parse(strings.Trim(strings.TrimPrefix(challenge, "Bearer resource_metadata="), `"`))
	require.NoError(t, err)
	metadata := holder{server: s}.ok("GET "+address.Path, "")
	assert.Equal(t, fmt.Sprintf(`[%q,[%q]]`, s.url+"/mcp", p.url), metadata.at("[resource,authorization_servers]"))

	ada := holder{s, "", p.accessToken(s, "u-1", s.url+"/mcp")}
	assert.Contains(t, ada.mcp().use("query", `{"sql":"SELECT 6 * 7"}`, false), "42")
	ada.do("GET /v1/session", "").refused(401, "unauthenticated", "")
	for cause, token := range map[string]string{
		"expected audience": p.accessToken(s, "u-1", s.url+"/elsewhere"),
		"issuer":            another.accessToken(s, "u-1", s.url+"/mcp"),
	} {
		answer := holder{s, "", token}.do("POST /mcp", "{}")
		answer.refused(401, "unauthenticated", "")
		assert.Contains(t, answer.Get("detail").Str, cause)
	}
}

func TestBadSettingsOfSignOnStopTheServer(t *testing.T) {
	t.Parallel()
	const sound = "--oidc-issuer=https://127.0.0.1:1 --oidc-client-id=parley "
	for flags, cause := range map[string]string{
		"--oidc-role=ops=admin":            "need --oidc-issuer",
		"--oidc-issuer=http://id.invalid":  "must be an https:// URL",
		sound:                              "nobody could sign in",
		sound + "--oidc-role=admin=Admins": `the role "Admins" is not one of`,
	} {
		assert.Contains(t, newServer(t, strings.Fields(flags)...).refusal(), cause)
	}
}
