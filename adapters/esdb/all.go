package esdb

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"math"
	"net"
	"sync"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/parley/parley/domain/event"
)

const (
	// searchWindow is how many records the server looks through at a time for one that a filter lets pass.
	searchWindow = 1024
	// maxAnswerBytes is the client library's limit too.
	maxAnswerBytes = 17 << 20
)

// finder looks for the mesh's own events in $all. The server can filter such a read, but the client library cannot ask
// it to, and would download every other mesh's events on the way. So this has a connection of its own, to the leader.
type finder struct {
	config *esdb.Configuration
	prefix string

	mu   sync.Mutex
	conn *grpc.ClientConn
	// leader is where a member has said to go. Without it, the configured addresses take turns.
	leader string
	turn   int
	closed bool
}

// before returns the position of the mesh's last event before that one, or with the zero Position its last of all.
// It returns the zero Position if there is none.
func (f *finder) before(ctx context.Context, position event.Position) (event.Position, error) {
	from := &streams.ReadReq_Options_AllOptions{AllOption: &streams.ReadReq_Options_AllOptions_End{End: &shared.Empty{}}}
	if position != (event.Position{}) {
		from = at(position)
	}
	return f.find(ctx, streams.ReadReq_Options_Backwards, from)
}

// from returns the position of the mesh's first event at or after that one.
func (f *finder) from(ctx context.Context, position event.Position) (event.Position, error) {
	return f.find(ctx, streams.ReadReq_Options_Forwards, at(position))
}

func at(p event.Position) *streams.ReadReq_Options_AllOptions {
	return &streams.ReadReq_Options_AllOptions{AllOption: &streams.ReadReq_Options_AllOptions_Position{
		Position: &streams.ReadReq_Options_Position{CommitPosition: p.Commit, PreparePosition: p.Prepare},
	}}
}

// visitor is told of one event, and returns false if it wants no more.
type visitor = func(stream string, position event.Position) bool

// each visits the events of the streams whose names have that prefix, hidden ones included.
func (f *finder) each(ctx context.Context, prefix string, visit visitor) error {
	start := &streams.ReadReq_Options_AllOptions{AllOption: &streams.ReadReq_Options_AllOptions_Start{Start: &shared.Empty{}}}
	return f.read(ctx, readRequest(prefix, streams.ReadReq_Options_Forwards, start, math.MaxInt32), visit)
}

func (f *finder) find(ctx context.Context, direction streams.ReadReq_Options_ReadDirection, from *streams.ReadReq_Options_AllOptions) (found event.Position, err error) {
	err = f.read(ctx, readRequest(f.prefix, direction, from, 1), func(_ string, position event.Position) bool {
		found = position
		return false
	})
	return found, err
}

func readRequest(prefix string, direction streams.ReadReq_Options_ReadDirection, from *streams.ReadReq_Options_AllOptions, count uint64) *streams.ReadReq {
	return &streams.ReadReq{Options: &streams.ReadReq_Options{
		StreamOption:  &streams.ReadReq_Options_All{All: from},
		ReadDirection: direction,
		CountOption:   &streams.ReadReq_Options_Count{Count: count},
		FilterOption: &streams.ReadReq_Options_Filter{Filter: &streams.ReadReq_Options_FilterOptions{
			Filter: &streams.ReadReq_Options_FilterOptions_StreamIdentifier{
				StreamIdentifier: &streams.ReadReq_Options_FilterOptions_Expression{Prefix: []string{prefix}},
			},
			Window: &streams.ReadReq_Options_FilterOptions_Max{Max: searchWindow},
		}},
		UuidOption: &streams.ReadReq_Options_UUIDOption{Content: &streams.ReadReq_Options_UUIDOption_Structured{Structured: &shared.Empty{}}},
	}}
}

// read sets no deadline, since a mesh that has long been quiet is far back in a busy store.
func (f *finder) read(ctx context.Context, request *streams.ReadReq, visit visitor) error {
	attempt := func() (none struct{}, _ error) {
		err := f.ask(ctx, request, visit)
		if ctx.Err() != nil {
			return none, backoff.Permanent(ctx.Err())
		}
		if err != nil && !isTransient(err) {
			return none, backoff.Permanent(err)
		}
		return none, err
	}
	_, err := retry(ctx, attempt, backoff.WithMaxTries(uint(readAttempts+len(f.config.GossipSeeds))))
	return err
}

func (f *finder) ask(ctx context.Context, request *streams.ReadReq, visit visitor) error {
	conn, err := f.connection()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, f.headers()...))
	defer cancel()
	var trailer metadata.MD
	answers, err := streams.NewStreamsClient(conn).Read(ctx, request, grpc.Trailer(&trailer))
	for err == nil {
		var answer *streams.ReadResp
		answer, err = answers.Recv()
		e := answer.GetEvent().GetEvent()
		position := event.Position{Commit: e.GetCommitPosition(), Prepare: e.GetPreparePosition()}
		if e != nil && !visit(string(e.GetStreamIdentifier().GetStreamName()), position) {
			return nil
		}
	}
	host, port := trailer.Get("leader-endpoint-host"), trailer.Get("leader-endpoint-port")
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case ctx.Err() != nil:
		return err
	case len(host) > 0 && len(port) > 0:
		f.retire(conn, net.JoinHostPort(host[0], port[0]))
		return status.Error(codes.Unavailable, "EventStoreDB has another leader")
	case status.Code(err) == codes.Canceled:
		return status.Error(codes.Unavailable, "the connection to EventStoreDB was replaced")
	case isConnectionTrouble(err):
		f.retire(conn, "")
	}
	return err
}

func (f *finder) headers() []string {
	headers := []string{"requires-leader", "true"}
	if c := f.config; c.Username != "" && !c.DisableTLS {
		headers = append(headers, "authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password)))
	}
	return headers
}

func (f *finder) connection() (_ *grpc.ClientConn, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errClosed
	}
	if f.conn == nil {
		address := f.config.Address
		if seeds := f.config.GossipSeeds; len(seeds) > 0 {
			address = seeds[f.turn%len(seeds)].String()
		}
		f.conn, err = dial(f.config, cmp.Or(f.leader, address))
	}
	return f.conn, err
}

// retire gives up a connection that has failed, or that is to a follower.
func (f *finder) retire(conn *grpc.ClientConn, leader string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conn != conn {
		return
	}
	_ = conn.Close() // It fails only if it is closed.
	if leader == "" {
		f.turn++
	}
	f.conn, f.leader = nil, leader
}

func (f *finder) close() {
	f.mu.Lock()
	conn := f.conn
	f.closed = true
	f.mu.Unlock()
	if conn != nil {
		f.retire(conn, "")
	}
}

// dial goes by the connection string as the client library does.
func dial(config *esdb.Configuration, address string) (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if !config.DisableTLS {
		security := &tls.Config{RootCAs: config.RootCAs, InsecureSkipVerify: config.SkipCertificateVerification}
		if config.UserCertFile != "" && config.UserKeyFile != "" {
			certificate, err := tls.LoadX509KeyPair(config.UserCertFile, config.UserKeyFile)
			if err != nil {
				return nil, err
			}
			security.Certificates = []tls.Certificate{certificate}
		}
		transport = credentials.NewTLS(security)
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes))}
	if config.KeepAliveInterval >= 0 {
		options = append(options, grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: config.KeepAliveInterval, Timeout: config.KeepAliveTimeout}))
	}
	return grpc.NewClient(address, options...)
}
