// Analyst turns a question into read-only SQL. With OPENAI_API_KEY set, run it, and then:
//
//	parley agents grant analyst analyst
//	parley call analyst.ask 'Which functions failed today?'
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/ai"
	"github.com/parley/parley/sdk/go/ai/openai"
	"github.com/parley/parley/sdk/go/client"
)

type plan struct {
	SQL     string `json:"sql" jsonschema:"one SELECT in SQLite's dialect, or empty if the views cannot answer"`
	Missing string `json:"missing" jsonschema:"what is lacking or ambiguous, or empty if nothing is"`
}

type finding struct {
	Status string        `json:"status"`
	Reason string        `json:"reason,omitzero"`
	SQL    string        `json:"sql,omitzero"`
	Table  *client.Table `json:"table,omitzero"`
}

var model = openai.Model(cmp.Or(os.Getenv("MODEL"), "gpt-5-mini"))

func ask(ctx context.Context, question string) (finding, error) {
	api := agent.Client(ctx)
	views, err := client.Do[json.RawMessage](ctx, api, http.MethodGet, "/v1/query/schema", nil)
	if err != nil {
		return needsReview("", err)
	}
	p, err := ai.Ask[plan](ctx, model, fmt.Sprintf(
		"Write SQL over these views, without their payload columns. Do not guess.\n%s\n\nQuestion: %s", views, question))
	if err != nil {
		return finding{}, err
	}
	if p.SQL == "" || p.Missing != "" {
		return finding{Status: "NEEDS_REVIEW", Reason: cmp.Or(p.Missing, "the model wrote no query"), SQL: p.SQL}, nil
	}
	// Parley refuses all but a SELECT, whatever the model has written.
	table, err := api.Query(ctx, p.SQL, 100)
	if err != nil {
		return needsReview(p.SQL, err)
	}
	return finding{Status: "ANSWERED", SQL: p.SQL, Table: &table}, nil
}

// needsReview hands a refusal to a person. An outage is worth another attempt.
func needsReview(sql string, err error) (finding, error) {
	if client.Temporary(err) {
		return finding{}, err
	}
	return finding{Status: "NEEDS_REVIEW", Reason: err.Error(), SQL: sql}, nil
}

func main() {
	a := agent.New("analyst")
	agent.Reasoner(a, "ask", ask, agent.Describe("Answers a question about the mesh."))
	a.Main()
}
