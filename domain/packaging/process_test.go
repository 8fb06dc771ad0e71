package packaging

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheStatusOfAProcess(t *testing.T) {
	now := time.Unix(1e9, 0)
	ago := func(d time.Duration) time.Time { return now.Add(-d) }
	on := Package{Current: Release{ID: "new"}, Enabled: true}
	off, startedAgain := on, on
	off.Enabled, startedAgain.SwitchedAt = false, now
	up := func(age time.Duration) Process { return Process{StartedAt: ago(age)} }
	ended := func(release string, restartAt time.Time) Process {
		return Process{Launch: Launch{ReleaseID: release}, EndedAt: ago(time.Second), Ending: Ending{RestartAt: restartAt}}
	}
	for name, c := range map[string]struct {
		p       Package
		process Process
		pulse   Pulse
		want    Status
	}{
		"just begun":            {on, up(time.Second), Pulse{}, Starting},
		"beating":               {on, up(time.Second), Pulse{true, true}, Running},
		"never beats":           {on, up(StartingTime), Pulse{}, Running},
		"no longer beats":       {on, up(time.Hour), Pulse{Ever: true}, Unresponsive},
		"asked to stop":         {off, up(time.Hour), Pulse{true, true}, Stopping},
		"crashed":               {on, ended("new", now), Pulse{}, Restarting},
		"crashed, then stopped": {off, ended("new", now), Pulse{}, Stopped},
		"crashed, then started": {startedAgain, ended("new", now), Pulse{}, Stopped},
		"of an old release":     {on, ended("old", now), Pulse{}, Stopped},
		"its node is gone":      {on, ended("new", ago(time.Hour)), Pulse{}, Stopped},
	} {
		assert.Equal(t, c.want, c.p.StatusOf(c.process, c.pulse, now), name)
	}
	assert.Equal(t, Running, on.Status([]Status{Restarting, Running}), "one node that can take its calls is enough")
}

func TestAHostIsGoneOnlyIfItWasSilentWhileAnotherWatched(t *testing.T) {
	now := time.Unix(1e9, 0)
	longAgo, lately := now.Add(-time.Hour), now.Add(-HostInterval)
	assert.True(t, IsHostGone(longAgo, longAgo, now))
	assert.True(t, IsHostGone(time.Time{}, longAgo, now), "its sign of life has aged out")
	assert.False(t, IsHostGone(lately, longAgo, now))
	assert.False(t, IsHostGone(longAgo, lately, now), "the log was away for both")
}
