package e2e

import (
	"bufio"
	"context"
	"encoding/base64"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func grpcTool(t *testing.T, variable, name string) string {
	program := os.Getenv(variable)
	if program == "" {
		t.Skipf("it needs %s; run it under scripts/with-grpc", name)
	}
	return program
}

func TestGrpcurlFindsTheServiceByReflection(t *testing.T) {
	program := grpcTool(t, "PARLEY_TEST_GRPCURL", "grpcurl")
	s := serve(t)
	alice := s.agent("alice")
	grpcurl := func(input string, args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"-plaintext", "-H", "authorization: Bearer " + alice.token, "-d", "@", s.address()}, args...)...)
		cmd.Env, cmd.Stdin = []string{}, strings.NewReader(input)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	ok := func(input string, args ...string) string {
		output, err := grpcurl(input, args...)
		require.NoError(t, err, output)
		return output
	}
	encode := func(body string) string { return base64.StdEncoding.EncodeToString([]byte(body)) }
	decode := func(field gjson.Result) gjson.Result {
		body, err := base64.StdEncoding.DecodeString(field.Str)
		require.NoError(t, err)
		return gjson.ParseBytes(body)
	}

	assert.Contains(t, ok("", "list"), "parley.v1.Mesh\n")
	assert.Contains(t, ok("", "describe", "parley.v1.Mesh"), "rpc Attach ( stream .parley.v1.AttachRequest )")

	sent := ok(`{"command":"send","body":"`+encode(`{"to":"alice","payload":`+manyDigits+`}`)+`"}`, "parley.v1.Mesh/Run")
	assert.Equal(t, `["alice"]`, decode(gjson.Get(sent, "body")).Get("recipients").Raw)
	assert.Equal(t, manyDigits, alice.next().at("data"))

	answers := ok(`{"id":"1","command":"heartbeat"} {"id":"2","command":"shout"}`, "parley.v1.Mesh/Attach")
	assert.Equal(t, "online", decode(gjson.Get(answers, "..0.reply.body")).Get("status").Str)
	assert.Equal(t, `["2","invalid_field"]`, gjson.Get(answers, "..1.[id,problem.code]").Raw)

	refusal, err := grpcurl(`{"command":"send","body":"`+encode(`{"to":"nobody"}`)+`"}`, "parley.v1.Mesh/Run")
	require.Error(t, err)
	assert.Contains(t, refusal, "Code: NotFound")
	assert.Contains(t, refusal, `"code": "unknown_agent"`)
}

func TestTheRubyExampleTakesMailAndServesACall(t *testing.T) {
	ruby := grpcTool(t, "PARLEY_TEST_RUBY", "Ruby with gRPC")
	s := serve(t)
	generated := t.TempDir()
	output, err := exec.CommandContext(t.Context(), ruby, "-S", "grpc_tools_ruby_protoc",
		"-I", "../schemas/proto", "--ruby_out="+generated, "--grpc_out="+generated, "parley/v1/mesh.proto").CombinedOutput()
	require.NoError(t, err, "%s", output)

	crier, alice := s.agent("crier"), s.agent("alice")
	agent := exec.CommandContext(context.Background(), ruby, "-I", generated, "../examples/ruby/agent.rb")
	agent.Env, agent.Stderr = []string{"PARLEY_URL=" + s.url, "PARLEY_TOKEN=" + crier.token}, t.Output()
	stdout, err := agent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, agent.Start())
	defer time.AfterFunc(3*patience, func() { _ = agent.Process.Kill() }).Stop()
	defer func() {
		assert.NoError(t, agent.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, agent.Wait())
	}()
	printed := bufio.NewScanner(stdout)
	hears := func(payload string) {
		alice.send("crier", payload)
		require.True(t, printed.Scan())
		require.True(t, strings.HasSuffix(printed.Text(), "alice says "+payload), printed.Text())
	}
	shouts := func() {
		id := alice.call("crier.shout", `"hört, hört"`)
		require.Equal(t, `["succeeded","HÖRT, HÖRT"]`, alice.ok("GET /v1/calls/"+id+"?wait=1m", "").at("[status,result]"))
	}

	for range 12 { // More than its first credit.
		hears(`{"invoice":616581622363398142123}`)
	}
	shouts()
	shouts()
	eventually(t, "it has acked", func() bool { return crier.ok("GET "+crier.path("/inbox?mail_only=true"), "").at("items") == "[]" })

	s.flags = []string{"--listen", s.address()}
	s.restart()
	hears(`"it has reconnected"`)
	shouts()
}
