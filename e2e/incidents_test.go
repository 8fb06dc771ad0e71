package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (s *server) awaitKinds(agent, want string) {
	s.t.Helper()
	eventually(s.t, "the incidents "+want, func() bool { return s.get("/v1/incidents?agent="+agent).at("items.#.kind") == want })
}

func TestEachPatternOpensAnIncident(t *testing.T) {
	s := serve(t, "--runaway-decisions=12")
	repeat := func(times int, fields ...string) []string {
		return slices.Repeat([]string{strings.Join(fields, ",")}, times)
	}
	const read = `"tool":"db","action":"readCustomers","mutates_state":false`
	for _, action := range slices.Concat(repeat(4, refund, untrusted), repeat(1, read), repeat(1, `"tool":"db","action":"get_post"`)) {
		s.agent("innocent").authorize(action)
	}
	for kind, actions := range map[string][]string{
		"deny_storm":        repeat(10, refund, untrusted),
		"runaway":           repeat(12, lookUp),
		"repeated_approval": repeat(10, refund),
		"exfiltration":      {read, `"tool":"mail","action":"send_email"`},
		"deny_then_allow":   {refund + "," + untrusted, refund + `,"mutates_state":false`},
	} {
		agent := s.agent(kind)
		for _, action := range actions {
			agent.authorize(action)
		}
		s.awaitKinds(kind, `["`+kind+`"]`)
		agent.beat()
	}
	assert.Equal(t, "[]", s.get("/v1/incidents?agent=innocent").at("items"))
	eventually(t, "the alerts", func() bool {
		return s.get("/v1/guard").at("[posture,open_incidents,alerts,last_day.deny]") == `["critical",5,15,15]`
	})
}

func TestDetectionOutlastsRestartsAndFreezes(t *testing.T) {
	s := serve(t, "--auto-freeze=deny_storm")
	bot := s.agent("bot")
	storm := func(denials int) {
		for range denials {
			bot.authorize(`"tool":"shell","action":"rm","resource":"x\nforged line"`, untrusted)
		}
	}
	frozen := func() bool { return s.get("/v1/agents/bot").Get("frozen").Bool() }
	storm(2)
	eventually(t, "two alerts", func() bool { return s.get("/v1/alerts").at("items.#") == "2" })
	s.restart()
	storm(2)
	s.kill()
	s.start()
	storm(1)
	eventually(t, "the freeze", frozen)
	s.ok("POST /v1/agents/bot/unfreeze", "")
	s.ok("POST /v1/incidents/bot.1/close", `{"comment":"a drill"}`)
	story := s.get("/v1/incidents/bot.1").Get("narrative").Str
	assert.Equal(t, 5, strings.Count(story, `It asked for "shell.rm" on "x\nforged line"`), story)
	assert.Regexp(t, `(?s)was opened.*system froze.*unfroze.*closed the incident: "a drill"`, story)

	// After a kill the detector goes over the storm again, and must neither reopen nor refreeze.
	s.kill()
	s.start()
	a := bot.ask(refund)
	bot.do(a.route("consume"), otherHash)
	eventually(t, "the next alert", func() bool { return s.get("/v1/alerts").at("items.0.rule") == `"tampering"` })
	assert.Equal(t, `["degraded",1,0,6]`, s.get("/v1/guard").at("[posture,incidents,open_incidents,alerts]"))
	assert.False(t, frozen())

	storm(5)
	s.awaitKinds("bot", `["deny_storm","deny_storm"]`)
}
