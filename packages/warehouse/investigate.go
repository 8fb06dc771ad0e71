package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/parley/parley/sdk/go/ai"
)

const breakdownInstructions = `The query compares a metric in two periods. It has exactly the columns dimension (text), segment (text), baseline_value and current_value (numbers).
One row has the dimension 'total', and the metric as a whole. For each dimension there is then one row for each of its segments, leaving none out.
Unless dimensions are named, choose up to four that have few segments.`

type investigateInput struct {
	Metric     string   `json:"metric" jsonschema:"in plain words, such as revenue from paid orders"`
	Baseline   string   `json:"baseline" jsonschema:"the period to compare with, such as November 2026"`
	Current    string   `json:"current" jsonschema:"the period in which it changed"`
	Dimensions []string `json:"dimensions,omitzero" jsonschema:"what to break it down by, which the model chooses by default"`
	Tables     []string `json:"tables,omitzero" jsonschema:"the tables to use, all by default"`
	limits
}

type breakdownDraft struct {
	draft
	Additive bool `json:"additive" jsonschema:"true for a sum or a count, whose segments add up to its total; false for an average, a ratio or a count of distinct things"`
}

type investigation struct {
	finding
	breakdown
	Summary string `json:"summary,omitzero"`
}

// investigateMetricChange leaves the query and the words to a model, and does the arithmetic itself.
func (w *warehouse) investigateMetricChange(ctx context.Context, in investigateInput) (investigation, error) {
	dimensions := cmp.Or(strings.Join(in.Dimensions, ", "), "your choice")
	for _, field := range [][2]string{{"metric", in.Metric}, {"baseline", in.Baseline}, {"current", in.Current}, {"dimensions", dimensions}} {
		if err := checkText(field[0], field[1]); err != nil {
			return investigation{}, err
		}
	}
	request := fmt.Sprintf("Metric: %s\nBaseline period: %s\nCurrent period: %s\nDimensions: %s", in.Metric, in.Baseline, in.Current, dimensions)
	// A breakdown is of use only if it is whole.
	in.MaxRows = cmp.Or(in.MaxRows, w.maxRows)

	var d breakdownDraft
	f, err := w.draftAndRun(ctx, askInput{Tables: in.Tables, limits: in.limits}, func(system string) (_ draft, err error) {
		d, err = ai.Ask[breakdownDraft](ctx, w.model, request, ai.System(system))
		return d.draft, err
	}, breakdownInstructions)
	if err != nil || f.Status == needsReview {
		return investigation{finding: f}, err
	}
	b, flaw := breakDown(f.Result.Result, d.Additive)
	if flaw != nil {
		return investigation{finding: f.forReview(flaw.Error())}, nil
	}
	summary, err := w.explain(ctx, "Where did this metric change most? Say where, and do not guess why.\n"+request, f.Result.Provenance.Statement, b)
	if err != nil {
		f, err = f.afterError(err)
	}
	return investigation{finding: f, breakdown: b, Summary: summary}, err
}
