package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/parley/parley/internal/modelmock"
)

// The tests' Python has every library already, so no install would notice one that is missing from the list.
func TestExampleRequirementsAreTheSDKs(t *testing.T) {
	var needed []string
	for _, list := range regexp.MustCompile(`(?m)^(?:dependencies|openai) = (.*)`).FindAllStringSubmatch(readFile(t, "../sdk/python/pyproject.toml"), -1) {
		for _, requirement := range gjson.Parse(list[1]).Array() {
			needed = append(needed, requirement.Str)
		}
	}
	assert.ElementsMatch(t, needed, regexp.MustCompile(`(?m)^\w.*`).FindAllString(readFile(t, "../examples/requirements.txt"), -1))
}

// quoteFirstPassage is a model that always answers with the first passage. For some questions it makes a part up.
func quoteFirstPassage(prompt string) string {
	first := regexp.MustCompile(`^\[(.+?)\] (.*)`).FindStringSubmatch(prompt)
	source, quote := first[1], first[2]
	switch {
	case strings.Contains(prompt, "my dog"):
		quote = "Dogs are welcome."
	case strings.Contains(prompt, "lost laptop?"):
		source = "nowhere#1"
	}
	return fmt.Sprintf(`{"answer":%q,"citations":[{"source":%q,"quote":%q}]}`, quote, source, quote)
}

func TestExampleDocuments(t *testing.T) {
	s := serveExamples(t)
	s.install("library", serveOpenAI(t, mockAnswering(quoteFirstPassage))...)
	call := func(function, input string) response {
		return s.outcome(s.admin().call("library.docs_"+function, input))
	}
	const question = `{"question":"How many days of leave are there?"}`

	assert.Equal(t, "null", call("ask", question).at("result.answer"), "there are no documents yet")
	assert.Equal(t, "2", call("add", `{"name":"rules","text":"Lunch is at noon.\r\n\r\nStaff have 25 days\r\nof leave."}`).at("result"))
	assert.JSONEq(t, `{"answer":"Staff have 25 days of leave.","retrieved":["rules#1"],
		"citations":[{"source":"rules#1","quote":"Staff have 25 days of leave."}]}`, call("ask", question).at("result"))

	// The wages are not found, the laptop's citation is made up, and the sabbatical gets a real quotation that is beside the point.
	assert.JSONEq(t, `{"answerable":8,"retrieved":7,"cited":6,"correct":6,"unanswerable":3,"declined":2,
		"failed":["Where do I report a lost laptop?","When do I get my wages?","How long is sabbatical leave?"]}`, call("evaluate", `{}`).at("result"))

	assert.Equal(t, "1", call("add", `{"name":"rules","text":"Lunch is at one."}`).at("result"))
	assert.Equal(t, "[]", call("ask", question).at("result.retrieved"), "neither the old version nor the evaluation's handbook is found")
}

// researchModel splits each question q into q.1, q.2 and q.3.
func researchModel(prompt string) string {
	task, findings, _ := strings.Cut(prompt, "\n")
	question := task[strings.LastIndex(task, " ")+1:]
	switch {
	case strings.HasPrefix(task, "Split"):
		return fmt.Sprintf(`{"questions":["%[1]s.1","%[1]s.2","%[1]s.3"]}`, question)
	case strings.HasPrefix(task, "Combine"):
		return "(" + strings.Join(regexp.MustCompile(`\(.*\)`).FindAllString(findings, -1), "") + ")"
	default:
		return "(" + question + ")"
	}
}

func TestExampleResearchSurvivesAKill(t *testing.T) {
	s := serveExamples(t)
	s.agent("search", declares("find"))
	model := mockAnswering(researchModel)
	// The first request for the last question gets no answer, and so is under way at the kill.
	var requests atomic.Int32
	var isHeld atomic.Bool
	provider := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		if bytes.Contains(body, []byte(": q.3.3")) && isHeld.CompareAndSwap(false, true) {
			<-r.Context().Done()
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		model.ServeHTTP(w, r)
	})
	s.install("researcher", append(serveOpenAI(t, provider), "SOURCE=search.find")...)

	root := s.admin().call("researcher.research", `{"question":"q"}`, `"budget":{"limit":500000}`)
	eventually(t, "all is done but the last question and the two above it", func() bool {
		return isHeld.Load() && s.get("/v1/calls/"+root+"/tree").at(`items.#(status=="succeeded")#|#`) == "10"
	})
	require.EqualValues(t, 15, requests.Load())
	s.killPackage("researcher")

	done := s.outcome(root)
	assert.Equal(t, "(((q.1.1)(q.1.2)(q.1.3))((q.2.1)(q.2.2)(q.2.3))((q.3.1)(q.3.2)(q.3.3)))", done.Get("result.answer").Str, done.body)
	assert.Equal(t, "2", done.at("attempt"))
	assert.Equal(t, "13", s.get("/v1/calls/"+root+"/tree").at("items.#"))
	assert.EqualValues(t, 18, requests.Load(), "17 are needed, and one was lost")
	withSource := 0
	for _, request := range model.Requests(exampleModelName) {
		if gjson.GetBytes(request.Body, "tools.0.function.name").Str == "search__find" {
			withSource++
		}
	}
	assert.Equal(t, 9, withSource)
}

func TestExampleImages(t *testing.T) {
	s := serveExamples(t)
	model := mockAnswering(func(string) string { return "A dark square." })
	model.Script("gpt-image-1", modelmock.Turn{})
	s.install("illustrator", serveOpenAI(t, model)...)

	done := s.outcome(s.admin().call("illustrator.illustrate", `{"prompt":"The night"}`))
	require.Equal(t, "A dark square.", done.Get("result.caption").Str, done.body)
	picture := done.Get("result.picture")
	file := []byte(readFile(t, picture.Get("path").Str))
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(file)), picture.Get("sha256").Str)

	encoded := base64.StdEncoding.EncodeToString(file)
	assert.Contains(t, string(model.Requests(exampleModelName)[0].Body), encoded, "the model that captions gets the file")
	for _, stored := range s.rawHistory() {
		assert.NotContains(t, string(stored), encoded[:32])
	}
	assert.Equal(t, "[16,16]", s.get("/v1/usage?by=model").at("items.#.tokens"))

	require.NoError(t, os.WriteFile(picture.Get("path").Str, []byte("another"), 0o600))
	changed := s.outcome(s.admin().call("illustrator.caption", `{"picture":`+picture.Raw+`}`))
	assert.Contains(t, changed.Get("error.message").Str, "has been changed")
}

func TestTheAgentGuidesCodeRuns(t *testing.T) {
	s := serve(t)
	_, code, _ := strings.Cut(readFile(t, "../docs/agent-guide.md"), "```python\n")
	code, _, _ = strings.Cut(code, "```")
	model := mockAnswering(func(string) string { return `{"refund":true,"reason":"It is broken."}` })
	exampleStart(s, []string{examplePython(), "-c", code}, append(serveOpenAI(t, model), examplePythonPath), "support")
	settle := func(order string) string {
		return s.cli("call", "support.settle", `{"order":"`+order+`","complaint":"It came broken."}`, "--no-wait")
	}

	assert.Equal(t, `"no such order"`, s.outcome(settle("B-2")).at("result"))
	first := settle("A-1")
	assert.JSONEq(t, `{"order":"A-1","cents":4900}`, s.answerNext("approve").Get("action.parameters").Raw)
	assert.Equal(t, `"refunded 4900"`, s.outcome(first).at("result"))
	assert.Equal(t, `"refunded 4900"`, s.outcome(settle("A-1")).at("result"))
	assert.Equal(t, "1", s.get("/v1/actions").at("items.#"))
}
