package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// It is not parallel, so the shared broker is its own.
func TestParleyGoesOnThroughTheBrokersTroubles(t *testing.T) {
	broker := rabbit(t)
	_, flags := brokerFlags(t)
	s := newServer(t, flags...)
	s.start()
	ann, web := s.amqpAgent("ann", `"capabilities":["pay"]`), s.agent("web")
	pay := func(data string) { web.ok("POST /v1/messages", `{"capability":"pay","payload":`+data+`}`) }
	await := func(status string) {
		eventually(t, status, func() bool { return s.get("/readyz").Get("status").Str == status })
	}
	servesHTTP := func() {
		web.send("web", `"served"`)
		require.Equal(t, `"served"`, web.next().at("data"))
	}

	t.Log("an alarm")
	require.NoError(t, broker.Control("set_vm_memory_high_watermark", "0.000001"))
	eventually(t, "the alarm", func() bool {
		pay(`"before the alarm is noticed"`)
		return s.get("/readyz").at("checks.broker") == `"the broker has a memory or disk alarm, and takes no messages"`
	})
	pay(`"during the alarm"`)
	servesHTTP()
	require.NoError(t, broker.Control("set_vm_memory_high_watermark", "0.6"))
	ann.until(`"during the alarm"`)
	await("ok")

	t.Log("a crash")
	broker.Kill()
	await("degraded")
	pay(`"while it was down"`)
	servesHTTP()
	s.restart()
	require.NoError(t, broker.Resume())
	await("ok")
	ann.redial()
	ann.until(`"while it was down"`)

	t.Log("a crash that loses everything")
	broker.Kill()
	require.NoError(t, broker.Wipe())
	await("degraded")
	pay(`"while it was empty"`)
	require.NoError(t, broker.Resume())
	await("ok")
	eventually(t, "the queue", func() bool {
		ann.redial()
		_, err := ann.channel.QueueInspect(ann.queue) //nolint:staticcheck // It is a passive declare, which is what is wanted.
		return err == nil
	})
	ann.until(`"while it was empty"`)
	ann.say("unicast.web", `"back"`)
	assert.Equal(t, `"back"`, web.next().at("data"))

	assert.Contains(t, s.cli("redeliver", "--agent", "ann", "--since", "1h"), "will be sent to its queue again")
	for _, data := range []string{`"before the alarm is noticed"`, `"during the alarm"`, `"while it was down"`, `"while it was empty"`} {
		ann.until(data)
	}
}
