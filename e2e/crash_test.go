package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each sender counts upward with idempotency keys. After each kill it sends
// again what it got no answer for, as a real client would.
func TestEveryAcknowledgedMessageSurvivesSIGKILLOnce(t *testing.T) {
	const senders, kills, messagesPerLife = 16, 3, 300
	s := serve(t)
	reader := s.agent("reader")
	agents, acknowledged := make([]holder, senders), make([][]string, senders)
	for i := range agents {
		agents[i] = s.agent(fmt.Sprint("sender-", i))
	}
	sendNext := func(i int, c client) error {
		n := len(acknowledged[i])
		answer, err := c.try("POST /v1/messages", fmt.Sprintf(`{"to":"reader","payload":[%d,%d]}`, i, n), fmt.Sprint("Idempotency-Key: ", n))
		if err == nil && assert.Equal(t, 200, answer.status, answer.body) {
			acknowledged[i] = append(acknowledged[i], answer.Get("id").Str)
		}
		return err
	}

	for life := range kills {
		var (
			running sync.WaitGroup
			sent    atomic.Int64
		)
		for i, agent := range agents {
			c := agent.client()
			running.Go(func() {
				for sendNext(i, c) == nil {
					sent.Add(1)
				}
			})
		}
		eventually(t, "enough load", func() bool { return sent.Load() >= messagesPerLife })
		s.kill()
		running.Wait()
		if life == 1 {
			// The views are disposable, so the log alone must be enough.
			views, err := filepath.Glob(filepath.Join(s.dir, "views.db*"))
			require.NoError(t, err)
			for _, file := range views {
				require.NoError(t, os.Remove(file))
			}
		}
		s.start()
		eventually(t, "readiness", func() bool { return s.do("GET /readyz", "").status == 200 })
	}
	for i, agent := range agents {
		require.NoError(t, sendNext(i, agent.client()))
	}

	received := make([][]string, senders)
	for mail := reader.inbox("limit=1000"); mail.Get("items.0").Exists(); mail = reader.inbox("limit=1000") {
		for _, item := range mail.Get("items").Array() {
			i := item.Get("data.0").Int()
			require.EqualValues(t, len(received[i]), item.Get("data.1").Int(), "sender %d is out of order", i)
			received[i] = append(received[i], item.Get("id").Str)
		}
		reader.ack(mail)
	}
	assert.Equal(t, acknowledged, received)
}
