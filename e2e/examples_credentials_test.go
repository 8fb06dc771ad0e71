package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

func TestExampleCredentials(t *testing.T) {
	s := serveExamples(t, quickGoBuilds)
	model := mockAnswering(func(string) string { return `{"points":7,"reason":"It is <brief> & clear."}` })
	s.install("grader", serveOpenAI(t, model)...)
	certificate := s.cli("call", "grader.certify", "Short words are best, Zoë.")
	did := gjson.Get(s.cli("audit", "key", "--json"), "did").Str
	anotherDID := s.get("/v1/agents/grader/did").Get("id").Str

	program := exampleBuild(t, "../examples/credentials/verify")[0]
	verify := func(did, certificate string) string {
		cmd := exec.CommandContext(t.Context(), program, did)
		cmd.Stdin = strings.NewReader(certificate)
		output, err := cmd.CombinedOutput()
		assert.Equal(t, err == nil, strings.HasPrefix(string(output), "Valid."), "%s", output)
		return string(output)
	}
	assert.Regexp(t, `^Valid\..*"points":7`, verify(did, certificate))
	assert.Contains(t, verify(did, strings.Replace(certificate, `"points":7`, `"points":10`, 1)), "the output is not the one that was signed")
	assert.Contains(t, verify(did, strings.Replace(certificate, "Short", "Long", 1)), "the input is not the one that was signed")
	assert.Contains(t, verify(anotherDID, certificate), "not signed by that mesh")
	assert.Contains(t, verify("did:key:z", certificate), "not the did:key")
}
