package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
)

const (
	totalDimension = "total"
	maxDrivers     = 20
)

var (
	breakdownColumns = []string{"dimension", "segment", "baseline_value", "current_value"}
	// decimal bounds the digits and the exponent, so that exact arithmetic stays cheap.
	decimal = regexp.MustCompile(`^-?[0-9]{1,100}(?:\.([0-9]{1,100}))?(?:[eE][-+]?[0-9]{1,3})?$`)
)

// breakdown has the segments that changed most, whichever way.
type breakdown struct {
	Total   *change  `json:"total,omitzero"`
	Drivers []change `json:"drivers,omitzero"`
}

type change struct {
	Dimension string      `json:"dimension,omitzero"`
	Segment   string      `json:"segment,omitzero"`
	Baseline  json.Number `json:"baseline"`
	Current   json.Number `json:"current"`
	Change    json.Number `json:"change"`
	// Share is the percentage of the total's change, for a metric that adds up.
	Share json.Number `json:"share_percent,omitzero"`

	baseline, current, difference *big.Rat
}

// breakDown works out a metric's changes exactly. An error says why the rows cannot be relied on.
func breakDown(result database.Result, additive bool) (breakdown, error) {
	if result.Truncated {
		return breakdown{}, errors.New("the breakdown has more rows than can be read; name fewer dimensions")
	}
	if !slices.EqualFunc(result.Columns, breakdownColumns, func(c database.Column, name string) bool { return strings.EqualFold(c.Name, name) }) {
		return breakdown{}, fmt.Errorf("the query does not give the columns %s", strings.Join(breakdownColumns, ", "))
	}
	total, segments, err := changesOf(result.Rows, additive)
	if err != nil {
		return breakdown{}, err
	}
	if additive {
		if err := checkSums(total, segments); err != nil {
			return breakdown{}, err
		}
	}
	slices.SortStableFunc(segments, func(a, b change) int { return abs(b.difference).Cmp(abs(a.difference)) })
	drivers := segments[:min(len(segments), maxDrivers)]
	if additive && total.difference.Sign() != 0 {
		for i, driver := range drivers {
			share := new(big.Rat).Quo(driver.difference, total.difference)
			drivers[i].Share = json.Number(share.Mul(share, big.NewRat(100, 1)).FloatString(1))
		}
	}
	return breakdown{Total: &total, Drivers: drivers}, nil
}

func changesOf(rows [][]json.RawMessage, additive bool) (total change, segments []change, _ error) {
	var totals []change
	for _, row := range rows {
		dimension, segment := database.String(row[0]), database.String(row[1])
		baseline, current := string(row[2]), string(row[3])
		isTotal := strings.EqualFold(dimension, totalDimension)
		if baseline == "null" || current == "null" {
			if isTotal {
				return total, nil, errors.New("the metric has no data in one of the periods")
			}
			// A segment that is missing from a period adds nothing to a sum there, but has no average to compare.
			if !additive {
				continue
			}
			baseline, current = zeroIfNull(baseline), zeroIfNull(current)
		}
		c, err := changeOf(baseline, current)
		if err != nil {
			return total, nil, err
		}
		if isTotal {
			totals = append(totals, c)
			continue
		}
		c.Dimension, c.Segment = fmt.Sprintf("%.200s", dimension), fmt.Sprintf("%.200s", segment)
		segments = append(segments, c)
	}
	if len(totals) != 1 || len(segments) == 0 {
		return total, nil, fmt.Errorf("the query gives %d totals and %d segments, where it needs one total and some segments", len(totals), len(segments))
	}
	return totals[0], segments, nil
}

func zeroIfNull(value string) string {
	if value == "null" {
		return "0"
	}
	return value
}

// changeOf writes the difference with as many decimal places as the values have.
func changeOf(baseline, current string) (change, error) {
	var values [2]*big.Rat
	places := 0
	for i, text := range []string{baseline, current} {
		match := decimal.FindStringSubmatch(text)
		if match == nil {
			return change{}, fmt.Errorf("the query gives %.50s where it needs a number", text)
		}
		values[i], _ = new(big.Rat).SetString(text) // The pattern has only what this takes.
		places = max(places, len(match[1]))
	}
	difference := new(big.Rat).Sub(values[1], values[0])
	needed, _ := difference.FloatPrec()
	return change{
		Baseline: json.Number(baseline), Current: json.Number(current), Change: json.Number(difference.FloatString(max(places, needed))),
		baseline: values[0], current: values[1], difference: difference,
	}, nil
}

// checkSums finds a join that repeats or drops rows, which is the usual way for such a query to be wrong.
func checkSums(total change, segments []change) error {
	sums := map[string]change{}
	for _, segment := range segments {
		sum, exists := sums[segment.Dimension]
		if !exists {
			sum = change{baseline: new(big.Rat), current: new(big.Rat)}
			sums[segment.Dimension] = sum
		}
		sum.baseline.Add(sum.baseline, segment.baseline)
		sum.current.Add(sum.current, segment.current)
	}
	for _, dimension := range slices.Sorted(maps.Keys(sums)) {
		if sum := sums[dimension]; !isClose(sum.baseline, total.baseline) || !isClose(sum.current, total.current) {
			return fmt.Errorf("the segments of %s do not add up to the total", dimension)
		}
	}
	return nil
}

// isClose allows a billionth, since a database's sums of floats depend on their order.
func isClose(sum, total *big.Rat) bool {
	allowed := new(big.Rat).Mul(abs(total), big.NewRat(1, 1e9))
	return abs(new(big.Rat).Sub(sum, total)).Cmp(allowed) <= 0
}

func abs(x *big.Rat) *big.Rat { return new(big.Rat).Abs(x) }
