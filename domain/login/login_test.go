package login

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const maxAge = 4 * time.Minute

var fresh = Login{ID: "l", KeyID: "k", Grant: Grant{Role: access.Admin}, RefreshToken: "first", CheckedAt: at(0), ExpiresAt: at(time.Hour)}

func at(since time.Duration) time.Time { return domaintest.Epoch.Add(since) }

func after(t *testing.T, facts []event.Fact) Login {
	t.Helper()
	require.Len(t, facts, 1)
	return domaintest.Fold[Login](facts...)
}

func TestTheProvidersWordHoldsOnlyForMaxAge(t *testing.T) {
	require.NoError(t, fresh.Check(maxAge, at(maxAge-1)))
	require.ErrorIs(t, fresh.Check(maxAge, at(maxAge)), fault.Unavailable)
	require.ErrorIs(t, fresh.Check(2*time.Hour, at(time.Hour)), fault.Unauthenticated)
	require.ErrorIs(t, Login{}.Check(maxAge, at(0)), fault.Unauthenticated)

	unrenewable := fresh
	unrenewable.RefreshToken = ""
	require.ErrorIs(t, unrenewable.Check(maxAge, at(maxAge)), fault.Unauthenticated)
	assert.Empty(t, unrenewable.Claim(maxAge, at(maxAge)))
}

func TestOneCheckRunsAtATime(t *testing.T) {
	assert.Empty(t, fresh.Claim(maxAge, at(maxAge/2-1)))
	assert.Empty(t, fresh.Claim(maxAge, at(time.Hour)))
	first := after(t, fresh.Claim(maxAge, at(maxAge/2)))
	assert.Empty(t, first.Claim(maxAge, at(maxAge/2+claimTime-1)))

	// The first node has died, or is only slow.
	now := at(maxAge/2 + claimTime)
	second := after(t, first.Claim(maxAge, now))
	answer := Answer{AskedAt: now, RefreshToken: "next", Grant: Grant{Role: access.Auditor}}
	assert.Empty(t, second.Settle(first, answer, now))
	want := Login{ID: "l", KeyID: "k", Grant: answer.Grant, RefreshToken: "next", CheckedAt: now, ExpiresAt: fresh.ExpiresAt}
	assert.Equal(t, want, after(t, second.Settle(second, answer, now.Add(time.Second))))
}

func TestAFailedCheckExtendsNothingAndKeepsTheNewToken(t *testing.T) {
	l, now := fresh, at(maxAge)
	for _, pause := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		claim := after(t, l.Claim(maxAge, now))
		l = after(t, claim.Settle(claim, Answer{AskedAt: now, RefreshToken: "next", Failure: "it is away"}, now))
		require.ErrorContains(t, l.Check(maxAge, now), "it is away")
		now = now.Add(pause * time.Second)
		assert.Empty(t, l.Claim(maxAge, now.Add(-1)))
	}
	assert.Equal(t, "next", l.RefreshToken)
}

func TestAnEndIsFinal(t *testing.T) {
	now := at(maxAge / 2)
	claim := after(t, fresh.Claim(maxAge, now))
	for _, ended := range []Login{after(t, claim.End("so")), after(t, claim.Settle(claim, Answer{Refusal: "so"}, now))} {
		require.EqualError(t, ended.Check(maxAge, now), "the login has ended: so")
		assert.Empty(t, ended.Settle(claim, Answer{AskedAt: now, RefreshToken: "next"}, now))
		assert.Empty(t, ended.Claim(maxAge, at(maxAge)))
		assert.Empty(t, ended.End("again"))
		assert.Empty(t, ended.Start(fresh))
	}
}

func TestAnAccessTokenCountsNoLongerThanMaxAge(t *testing.T) {
	for issued, end := range map[time.Duration]time.Duration{-time.Minute: maxAge - time.Minute, time.Minute: maxAge} {
		l, err := OfAccessToken("l", Grant{}, Claims{IssuedAt: at(issued), ExpiresAt: at(time.Hour)}, maxAge, at(0))
		require.NoError(t, err)
		assert.Equal(t, at(end), l.ExpiresAt)
	}
	for _, issuedAt := range []time.Time{at(-maxAge), {}} {
		_, err := OfAccessToken("l", Grant{}, Claims{IssuedAt: issuedAt, ExpiresAt: at(time.Hour)}, maxAge, at(0))
		require.ErrorIs(t, err, fault.Unauthenticated)
	}
}

func TestWhatGroupsGive(t *testing.T) {
	m := Mapping{
		Roles:          []Rule{{"audit", "auditor"}, {"desk", "approver"}},
		ApproverGroups: []Rule{{"desk", "support"}, {"treasury", "finance"}, {"board", "finance"}},
	}
	everything := []string{"board", "audit", "treasury", "desk"}
	grant, err := m.Grant(everything, "")
	require.NoError(t, err)
	assert.Equal(t, Grant{access.Approver, []string{"finance", "support"}}, grant)
	grant, err = m.Grant(everything, access.Auditor)
	require.NoError(t, err)
	assert.Equal(t, Grant{Role: access.Auditor}, grant)

	_, err = m.Grant(everything, access.Admin)
	require.ErrorIs(t, err, fault.Forbidden)
	for _, groups := range [][]string{nil, {"treasury"}, {"Desk"}, {"approver"}, {""}} {
		_, err := m.Grant(groups, "")
		require.ErrorIs(t, err, fault.Forbidden, groups)
	}
}

func FuzzWhatComesFromOutside(f *testing.F) {
	for _, seed := range []string{"cn=ops,dc=example=admin", " desk = approver ", "=admin", "a=b c", "x.65536", "Zoë\r\n\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := ParseRoleRule(text); err == nil {
			grant, err := Mapping{Roles: []Rule{rule}}.Grant([]string{rule.Group}, "")
			require.NoError(t, err)
			assert.NotEmpty(t, rule.Group)
			assert.EqualValues(t, rule.Gives, grant.Role)
		}
		if rule, err := ParseApproverGroupRule(text); err == nil {
			require.NoError(t, access.CheckName("", rule.Gives))
		}
		assert.Empty(t, event.TextFlaw(keyName(text), maxNameBytes))
		flow := Flow("secret " + text)
		assert.False(t, flow.Owns(text))
		assert.True(t, flow.Owns(flow.State(uint16(len(text)))))
	})
}
