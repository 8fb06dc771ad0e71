package esdb_test

import (
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/esdb"
	"github.com/parley/parley/adapters/esdb/esdbtest"
	"github.com/parley/parley/adapters/logtest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
)

const stream = event.Stream("m.test-a")

func start(t *testing.T, cluster *esdbtest.Cluster, members int) *esdbtest.Cluster {
	require.NoError(t, cluster.Start(strings.Fields(strings.Repeat("127.0.0.1:0 ", members))...))
	t.Cleanup(cluster.Stop)
	return cluster
}

func urlOf(members ...*esdbtest.Member) string {
	var hosts []string
	for _, member := range members {
		hosts = append(hosts, member.Address())
	}
	return "esdb://" + strings.Join(hosts, ",") + "?tls=false"
}

func open(t *testing.T, options esdb.Options) *esdb.Log {
	if options.Logger = zerolog.Nop(); options.Mesh == "" {
		options.Mesh = "m"
	}
	log, err := esdb.Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	return log
}

func add(t *testing.T, log *esdb.Log, revision int64) error {
	_, err := log.Append(t.Context(), logtest.Events(t, stream, revision, "x"))
	return err
}

// contract gives each test a mesh of its own, on a server that others have used.
func contract(t *testing.T, url string) {
	logtest.Run(t, func(t *testing.T) logtest.Subject {
		options := esdb.Options{URL: url, Mesh: "t" + strings.ToLower(rand.Text())}
		return logtest.Subject{Log: open(t, options), Mesh: options.Mesh, Reopen: func() command.Store { return open(t, options) }}
	})
}

func secure(t *testing.T) (cluster *esdbtest.Cluster, url func(login string) string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	cluster = start(t, &esdbtest.Cluster{Certificate: &donor.TLS.Certificates[0], Login: "admin:s3cret"}, 1)
	return cluster, func(login string) string {
		return "esdb://" + login + "@" + cluster.Members[0].Address() + "?tlsCaFile=" + authority
	}
}

func TestContractOnTheStandIn(t *testing.T) {
	t.Run("one node", func(t *testing.T) { contract(t, urlOf(start(t, &esdbtest.Cluster{}, 1).Members...)) })
	t.Run("a cluster", func(t *testing.T) { contract(t, urlOf(start(t, &esdbtest.Cluster{}, 3).Members...)) })
	t.Run("the URL of a follower", func(t *testing.T) { contract(t, urlOf(start(t, &esdbtest.Cluster{}, 2).Members[1])) })
	t.Run("TLS and a login", func(t *testing.T) {
		_, url := secure(t)
		contract(t, url("admin:s3cret"))
	})
	t.Run("subscriptions that keep dropping", func(t *testing.T) {
		cluster := start(t, &esdbtest.Cluster{}, 1)
		cluster.DropSubscriptionsAfter.Store(37)
		contract(t, urlOf(cluster.Members...))
	})
}

func TestContractOnALiveServer(t *testing.T) {
	url := os.Getenv("PARLEY_TEST_ESDB")
	if url == "" {
		t.Skip("set PARLEY_TEST_ESDB to the URL of an EventStoreDB that may be written to")
	}
	contract(t, url)
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	cluster, url := secure(t)
	refusal := func(url string) error {
		_, err := esdb.Open(t.Context(), esdb.Options{URL: url, Mesh: "m", Logger: zerolog.Nop()})
		require.Error(t, err)
		require.NotContains(t, err.Error(), "wrong")
		return err
	}
	require.ErrorContains(t, refusal(url("admin:wrong")), "bad credentials")
	require.ErrorContains(t, refusal("http://admin:wrong@host"), "must be like esdb://")
	restricted := start(t, &esdbtest.Cluster{NotAdmin: true}, 1)
	require.ErrorContains(t, refusal(urlOf(restricted.Members...)), "must be able to read $all")
	cluster.Stop()
	require.ErrorContains(t, refusal(url("admin:wrong")), "cannot reach EventStoreDB")
}

func TestAWriteThatCommitsAndTimesOutIsStoredOnce(t *testing.T) {
	cluster := start(t, &esdbtest.Cluster{}, 1)
	log := open(t, esdb.Options{URL: urlOf(cluster.Members...)})
	cluster.TimeOutAfterCommit.Store(2)
	position, err := log.Append(t.Context(), logtest.Events(t, stream, 0, "x", "y"))
	require.NoError(t, err)

	records, err := log.Read(t.Context(), stream, 0, 10)
	require.NoError(t, err)
	require.Len(t, records, 2)
	assert.Equal(t, records[1].Position, position)
}

func TestARefusalForSizeNamesTheSetting(t *testing.T) {
	log := open(t, esdb.Options{URL: urlOf(start(t, &esdbtest.Cluster{}, 1).Members...)})
	large := strings.Repeat("x", 1<<20)
	// With more to send after the refusal, the client loses the server's reason.
	for _, texts := range [][]string{{large}, strings.Fields(strings.Repeat(large+" ", 20))} {
		_, err := log.Append(t.Context(), logtest.Events(t, stream, 0, texts...))
		require.ErrorIs(t, err, fault.TooLarge)
		require.ErrorContains(t, err, "MaxAppendSize")
	}
	require.NoError(t, add(t, log, 0))
}

func TestCallsFailDuringAnOutageAndWorkAfterIt(t *testing.T) {
	cluster := start(t, &esdbtest.Cluster{}, 1)
	log := open(t, esdb.Options{URL: urlOf(cluster.Members...)})
	require.NoError(t, add(t, log, 0))
	cluster.Stop()

	var callers sync.WaitGroup
	for i := range 20 {
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := log.Append(ctx, logtest.Events(t, event.Stream(fmt.Sprint("m.test-", i)), 0, "x"))
			_, readErr := log.Read(ctx, stream, 0, 1)
			assert.True(t, err != nil && readErr != nil && !errors.Is(err, event.ErrConflict), "%v, %v", err, readErr)
		})
	}
	callers.Wait()

	require.NoError(t, cluster.Members[0].Restart())
	require.Eventually(t, func() bool {
		records, err := log.Read(t.Context(), stream, 0, 1)
		return err == nil && len(records) == 1
	}, time.Minute, 10*time.Millisecond, "a read alone must be enough to reconnect")
	require.NoError(t, add(t, log, 1))
}

// watchedContext says when a call has begun to wait.
type watchedContext struct {
	context.Context //nolint:containedctx // It is one itself.
	waits           func()
}

func (c watchedContext) Done() <-chan struct{} {
	c.waits()
	return c.Context.Done()
}

func TestACallOutlivesADiscoveryFromTheEndOfAnOutage(t *testing.T) {
	cluster := start(t, &esdbtest.Cluster{}, 1)
	log := open(t, esdb.Options{URL: urlOf(cluster.Members...)})
	cluster.Stop()
	_, err := log.Read(t.Context(), stream, 0, 1)
	require.Error(t, err)

	// The next discovery gets a connection that says nothing.
	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", cluster.Members[0].Address())
	require.NoError(t, err)
	var early sync.WaitGroup
	defer early.Wait()
	early.Go(func() { _, _ = log.Read(t.Context(), stream, 0, 1) }) // It may fail, since it began in the outage.
	stale, err := mute.Accept()
	require.NoError(t, errors.Join(err, mute.Close()))

	require.NoError(t, cluster.Members[0].Restart())
	_, err = log.Read(watchedContext{t.Context(), sync.OnceFunc(func() { assert.NoError(t, stale.Close()) })}, stream, 0, 1)
	assert.NoError(t, err)
}

func TestCloseEndsCallsInProgress(t *testing.T) {
	log := open(t, esdb.Options{URL: urlOf(start(t, &esdbtest.Cluster{}, 1).Members...)})
	require.NoError(t, add(t, log, 0))
	err := log.Follow(t.Context(), event.Position{}, func([]event.Record) error { return log.Close() })
	require.ErrorContains(t, err, "closed")
	require.ErrorContains(t, add(t, log, 1), "closed")
}

func TestEverythingFollowsTheLeader(t *testing.T) {
	cluster := start(t, &esdbtest.Cluster{}, 3)
	log := open(t, esdb.Options{URL: urlOf(cluster.Members...)})
	followed := make(chan int64, 10)
	go func() {
		_ = log.Follow(t.Context(), event.Position{}, func(records []event.Record) error {
			for _, record := range records {
				followed <- record.Revision
			}
			return nil
		})
	}()
	for revision, change := range []func(){
		func() {},
		func() { cluster.Elect(cluster.Members[1]) },
		func() { cluster.Elect(cluster.Members[2]); cluster.Members[1].Stop() },
	} {
		change()
		records, err := log.Read(t.Context(), stream, 0, 10)
		require.NoError(t, err)
		require.Len(t, records, revision, "a follower's answer would be stale")
		require.NoError(t, add(t, log, int64(revision)))
		require.EqualValues(t, revision, <-followed)
	}
}

func TestRetentionIsMaxAgeOnHeartbeatsAlone(t *testing.T) {
	cluster := start(t, &esdbtest.Cluster{}, 1)
	const heartbeats = event.Stream("m.heartbeats-a")
	beat := func(retention time.Duration, revision int64) (*esdb.Log, error) {
		log := open(t, esdb.Options{URL: urlOf(cluster.Members...), Catalog: event.NewCatalog(mesh.HeartbeatStreams), Retention: retention})
		_, err := log.Append(t.Context(), logtest.Events(t, heartbeats, revision, "x"))
		return log, err
	}
	for revision := range int64(2) {
		log, err := beat(time.Hour, revision)
		require.NoError(t, err)
		require.NoError(t, add(t, log, revision))
	}
	assert.Len(t, cluster.Types("$$"+string(heartbeats)), 1, "metadata that is right is left alone")
	assert.Empty(t, cluster.Types("$$"+string(stream)))

	cluster.Age(2 * time.Hour)
	log, err := beat(time.Hour, 0)
	assert.Equal(t, event.ConflictError{Next: 2}, err, "only a conflict tells where a hidden stream ends")
	_, found, err := log.Last(t.Context(), heartbeats)
	require.NoError(t, err)
	assert.False(t, found)

	log, err = beat(0, 2)
	require.NoError(t, err)
	records, err := log.Read(t.Context(), heartbeats, 0, 10)
	require.NoError(t, err)
	assert.Len(t, records, 2, "a scavenge keeps a stream's last event")
}

func TestASendersTypeCannotBeASystemType(t *testing.T) {
	cluster := start(t, &esdbtest.Cluster{}, 1)
	events := logtest.Events(t, stream, 0, "x")
	events[0].Type = "$>"
	_, err := open(t, esdb.Options{URL: urlOf(cluster.Members...)}).Append(t.Context(), events)
	require.NoError(t, err)
	assert.Equal(t, []string{"_$>"}, cluster.Types(string(stream)))
}
