package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

const trialTimeout = 5 * time.Minute

// figures is what one trial measured, in the order of its table's columns.
type figures []float64

// trial runs once in a fresh folder. Its connections close with ctx.
type trial func(ctx context.Context, dir string, load workload) (figures, error)

// contender is one way of moving the workload.
type contender struct {
	name  string
	trial trial
}

// comparison is a table: each contender's figures, and their ratios to the first's.
type comparison struct {
	title      string
	columns    []string
	load       workload
	contenders []contender
}

var perSecond = []string{"per second"}

func (c comparison) run(ctx context.Context, rounds int) error {
	measured := make([][]figures, len(c.contenders))
	// Rounds are interleaved, so that a noisy minute falls on all alike.
	for round := range rounds {
		for i, contender := range c.contenders {
			var got figures
			err := inTempDir(func(dir string) (err error) {
				ctx, cancel := context.WithTimeout(ctx, trialTimeout)
				defer cancel()
				got, err = contender.trial(ctx, dir, c.load)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", contender.name, err)
			}
			measured[i] = append(measured[i], got)
			log.Printf("round %d: %s: %.0f", round+1, contender.name, got)
		}
	}
	return c.print(measured)
}

func (c comparison) print(measured [][]figures) error {
	table := newTable()
	fmt.Fprint(table, "\n", c.title)
	for _, column := range c.columns {
		fmt.Fprintf(table, "\t%s\trange\tratio", column)
	}
	for i, contender := range c.contenders {
		fmt.Fprint(table, "\n", contender.name)
		for column := range c.columns {
			own, yardstick := columnOf(measured[i], column), columnOf(measured[0], column)
			fmt.Fprintf(table, "\t%.0f\t%.0f-%.0f\t%.2fx", median(own), slices.Min(own), slices.Max(own), median(own)/median(yardstick))
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func columnOf(rounds []figures, column int) (values []float64) {
	for _, round := range rounds {
		values = append(values, round[column])
	}
	return values
}

func newTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0) }

func inTempDir(use func(dir string) error) error {
	dir, err := os.MkdirTemp("", "parley-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(dir)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func percentile(values []float64, percent int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}
