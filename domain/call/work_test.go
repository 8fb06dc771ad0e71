package call

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/parley/parley/domain/codec"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

func TestAnErrorIsFinalUnlessItIsRetryable(t *testing.T) {
	offer := func(attempt int) Requested {
		return Requested{About: About{root}, AgentID: "a", Function: "f", Attempt: attempt, MaxAttempts: 2, Deadline: spec.Epoch.Add(time.Hour)}
	}
	report := func(attempt int, failure function.Failure) func(Tree) ([]event.Fact, error) {
		return func(tree Tree) ([]event.Fact, error) {
			return tree.Report(agent, root, Report{Attempt: attempt, Error: &failure}, spec.Epoch)
		}
	}
	failed := func(attempt int, failure function.Failure) []event.Fact {
		return spec.Facts(Failed{Outcome{About: About{root}, Status: StatusFailed, Target: "a.f", Attempt: attempt}, failure})
	}
	var (
		final       = function.Failure{Message: "no such order"}
		busy        = function.Failure{Message: "busy", Retryable: true}
		interrupted = Interrupted{About{root}, 1, busy, true, spec.Epoch.Add(time.Second), false}
		first       = spec.Facts(offer(1))
		second      = spec.Facts(offer(1), interrupted, offer(2))
	)
	spec.Run(t, []spec.Scenario[Tree]{
		{Name: "an error fails the call", Given: first, When: report(1, final), Then: failed(1, final)},
		{Name: "a retryable one ends only the attempt", Given: first, When: report(1, busy), Then: spec.Facts(interrupted)},
		{Name: "unless that is the last", Given: second, When: report(2, busy), Then: failed(2, busy)},
		{Name: "an attempt that is over cannot fail the call", Given: second, When: report(1, final), Refused: fault.StaleAttempt, Field: "attempt"},
	})
}

func TestAReportRepeatsASuccessWhateverItWouldForget(t *testing.T) {
	first := Succeeded{Result: codec.Raw("1")}
	first.Attempt = 1
	assert.True(t, Report{Result: codec.Raw("1"), Forget: []string{}}.Repeats(first))
	assert.False(t, Report{Result: codec.Raw("2")}.Repeats(first))
}
