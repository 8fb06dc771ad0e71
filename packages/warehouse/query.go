package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/packages/warehouse/database"
	"github.com/parley/parley/sdk/go/agent"
)

const (
	defaultRows    = 100
	defaultSeconds = 30
	// maxResultBytes keeps an answer, with its SQL, within the 1 MiB that is recorded of an action's result.
	maxResultBytes = 512 << 10
	maxSQLBytes    = 64 << 10
	maxParams      = 1000
	// maxTables bounds the tables that an answer names. A partitioned table's plan can have thousands.
	maxTables = 100

	invalidInput = "invalid_input"
)

type warehouse struct {
	settings
	cheapQuery, costlyQuery func(context.Context, proposal) (answer, error)
}

func newWarehouse(s settings) *warehouse {
	w := &warehouse{settings: s}
	// HighRisk keeps a query from running unasked while Parley cannot be reached.
	w.cheapQuery = agent.Protect(agent.Tool{Name: "warehouse", Action: "query", ReadOnly: true, HighRisk: true}, w.run)
	// A costly query spends money or the database's time. It counts as a mutation, which the default policy sends to a person.
	// It changes no data, so nobody has to say whether it happened after an error or a crash.
	w.costlyQuery = agent.Protect(agent.Tool{Name: "warehouse", Action: "costly_query", Idempotent: true},
		func(ctx context.Context, p proposal) (answer, error) {
			a, err := w.run(ctx, p)
			if err != nil {
				return a, agent.DidNotAct(err)
			}
			return a, nil
		})
	return w
}

type limits struct {
	MaxRows        int64 `json:"max_rows,omitzero" jsonschema:"the most rows to return, 100 by default"`
	TimeoutSeconds int64 `json:"timeout_seconds,omitzero" jsonschema:"how long the query may run, 30 by default"`
}

type queryInput struct {
	database.Statement
	limits
}

// proposal is what policy and an approver see of a query.
type proposal struct {
	queryInput
	estimate
}

type estimate struct {
	database.Plan
	// Unplanned says that the database refused to plan the query.
	Unplanned bool `json:"unplanned,omitzero"`
}

type answer struct {
	database.Result
	Provenance provenance `json:"provenance"`
}

type provenance struct {
	database.Info
	database.Statement
	// Plan is nil for a look-up of columns, and where a person has changed the query.
	*database.Plan
	RanAt  time.Time `json:"ran_at"`
	CallID string    `json:"call_id"`
}

// withDefaults fills in the limits that are left out, and refuses what is beyond the agent's own.
func (s settings) withDefaults(l limits) (limits, error) {
	l.MaxRows = cmp.Or(l.MaxRows, min(defaultRows, s.maxRows))
	l.TimeoutSeconds = cmp.Or(l.TimeoutSeconds, min(defaultSeconds, s.maxSeconds))
	if l.MaxRows < 1 || l.MaxRows > s.maxRows {
		return l, database.Errorf(invalidInput, "max_rows must be from 1 to %d", s.maxRows)
	}
	if l.TimeoutSeconds < 1 || l.TimeoutSeconds > s.maxSeconds {
		return l, database.Errorf(invalidInput, "timeout_seconds must be from 1 to %d", s.maxSeconds)
	}
	return l, nil
}

func (s settings) queryOf(in queryInput) (database.Query, error) {
	l, err := s.withDefaults(in.limits)
	if err != nil {
		return database.Query{}, err
	}
	if strings.TrimSpace(in.SQL) == "" {
		return database.Query{}, database.Errorf(invalidInput, "sql is empty")
	}
	if len(in.Params) > maxParams || len(in.SQL)+len(strings.Join(in.Params, "")) > maxSQLBytes {
		return database.Query{}, database.Errorf(invalidInput, "a query can have %d params, and %d bytes together with them", maxParams, maxSQLBytes)
	}
	return database.Query{Statement: in.Statement, MaxRows: int(l.MaxRows), MaxBytes: maxResultBytes, Timeout: time.Duration(l.TimeoutSeconds) * time.Second}, nil
}

func (w *warehouse) queryReadonly(ctx context.Context, in queryInput) (answer, error) {
	q, err := w.queryOf(in)
	if err != nil {
		return answer{}, err
	}
	// An estimate can change. A later run needs the first one, to ask for the same action and keep its approval.
	e, err := agent.Step(ctx, "plan", func(ctx context.Context) (estimate, error) { return w.estimate(ctx, q) })
	if err != nil {
		return answer{}, err
	}
	guarded := w.cheapQuery
	if e.Cost > w.maxCost {
		guarded = w.costlyQuery
	}
	a, err := guarded(ctx, proposal{queryInput: in, estimate: e})
	if err == nil && !e.Unplanned && a.Provenance.SQL == in.SQL && slices.Equal(a.Provenance.Params, in.Params) {
		a.Provenance.Plan = &e.Plan
	}
	return a, err
}

// estimate keeps a refusal's words back until policy has allowed the query. A planner runs some functions, so its error can quote a row.
func (w *warehouse) estimate(ctx context.Context, q database.Query) (estimate, error) {
	plan, err := w.db.Plan(ctx, q)
	if database.Code(err) == database.Refused {
		return estimate{Unplanned: true}, nil
	}
	plan.Tables = plan.Tables[:min(len(plan.Tables), maxTables)]
	return estimate{Plan: plan}, err
}

// recordedQuery is queryReadonly for rows that a model is shown. A later run shows it the same, and so does not pay for it again.
func (w *warehouse) recordedQuery(ctx context.Context, in queryInput) (answer, error) {
	return agent.Step(ctx, "query", func(ctx context.Context) (answer, error) { return w.queryReadonly(ctx, in) })
}

// run checks the query again, since an approver may have edited it.
func (w *warehouse) run(ctx context.Context, p proposal) (answer, error) {
	q, err := w.queryOf(p.queryInput)
	if err != nil {
		return answer{}, err
	}
	if p.Unplanned {
		plan, err := w.db.Plan(ctx, q)
		if err != nil {
			return answer{}, err
		}
		if plan.Cost > w.maxCost {
			return answer{}, database.Errorf(database.Refused, "the query had no plan when it was allowed, and now has a costly one; ask again")
		}
	}
	return w.fetch(ctx, q)
}

func (w *warehouse) fetch(ctx context.Context, q database.Query) (answer, error) {
	source := provenance{Info: w.db.Info(), Statement: q.Statement, RanAt: time.Now().UTC(), CallID: agent.InfoOf(ctx).CallID}
	result, err := w.db.Run(ctx, q)
	return answer{Result: result, Provenance: source}, err
}
