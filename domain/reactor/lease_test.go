package reactor_test

import (
	"testing"
	"time"

	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/reactor"
)

func TestLease(t *testing.T) {
	claim := func(unrenewedFor time.Duration) func(reactor.Lease) ([]event.Fact, error) {
		return func(l reactor.Lease) ([]event.Fact, error) { return l.Claim("me", unrenewedFor), nil }
	}
	release := func(l reactor.Lease) ([]event.Fact, error) { return l.Release("me"), nil }
	mine, theirs := spec.Facts(reactor.LeaseHeld{Node: "me"}), spec.Facts(reactor.LeaseHeld{Node: "other"})
	spec.Run(t, []spec.Scenario[reactor.Lease]{
		{Name: "nobody has it", When: claim(0), Then: mine},
		{Name: "renew", Given: mine, When: claim(0), Then: mine},
		{Name: "another's stands", Given: theirs, When: claim(5 * time.Second)},
		{Name: "until it lapses", Given: theirs, When: claim(6 * time.Second), Then: mine},
		{Name: "or is released", Given: append(theirs, reactor.LeaseReleased{Node: "other"}), When: claim(0), Then: mine},
		{Name: "release", Given: mine, When: release, Then: spec.Facts(reactor.LeaseReleased{Node: "me"})},
		{Name: "only one's own", Given: theirs, When: release},
	})
}
