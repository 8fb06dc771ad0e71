package gateway

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/gateway"
)

const (
	superviseInterval = 250 * time.Millisecond
	// idleCheckInterval is how often the tools of a server that nobody uses are compared with their pins.
	idleCheckInterval = 30 * time.Second
	// stopGrace is how long a node that shuts down waits for the actions that it has begun.
	stopGrace = 15 * time.Second
)

// links are this node's, one for each server.
type links struct {
	mu      sync.Mutex
	byName  map[string]*link
	stopped bool
	// open has those that are retired and still in use too.
	open    map[*link]bool
	closing sync.WaitGroup
}

// identity changes whenever a server has to be dialled again.
func identity(state *control.State, server gateway.Server) string {
	parts := []string{server.Setup.Connection.Ciphertext}
	for _, name := range server.Setup.Secrets {
		sealed, _ := state.Secrets.Sealed(name) // One that is in use cannot be removed.
		parts = append(parts, sealed.Ciphertext)
	}
	return strings.Join(parts, " ")
}

// borrow returns the link to a server. It stays open until it is given back.
func (s *Service) borrow(name string) (*link, error) {
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	// The state is read under the lock, so that an older one never replaces the link of a newer.
	state := s.Directory.Last()
	server, err := state.Servers.Server(name)
	if err != nil {
		return nil, err
	}
	if s.links.stopped {
		return nil, command.ErrShuttingDown
	}
	if s.links.byName == nil {
		s.links.byName, s.links.open = map[string]*link{}, map[*link]bool{}
	}
	l := s.links.byName[name]
	if l == nil || l.identity != identity(state, server) {
		s.links.retire(name)
		if l, err = s.newLink(state, server); err != nil {
			return nil, err
		}
		s.links.byName[name], s.links.open[l] = l, true
	}
	l.borrowers.Add(1)
	return l, nil
}

// retire closes a link once the calls that are using it have ended. It needs the lock.
func (all *links) retire(name string) {
	l := all.byName[name]
	if l == nil {
		return
	}
	delete(all.byName, name)
	all.closing.Go(func() {
		l.borrowers.Wait()
		l.close()
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.open, l)
	})
}

// existing returns nil if this node has not dialled the server.
func (all *links) existing(name string) *link {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byName[name]
}

// Run keeps a link to each server until ctx ends. Every node does, since any may be asked.
func (s *Service) Run(ctx context.Context) error {
	defer s.links.stop()
	news, stop := s.Node.News.Listen(view.Changes)
	defer stop()
	repeatWhileNeeded(ctx, news, s.supervise)
	return nil
}

// repeatWhileNeeded supervises at the start and at each news, and in between only while that has work left.
func repeatWhileNeeded(ctx context.Context, news <-chan struct{}, supervise func(context.Context) (needed bool)) {
	for {
		var next <-chan time.Time
		if supervise(ctx) {
			next = time.After(superviseInterval)
		}
		select {
		case <-news:
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) supervise(ctx context.Context) (needed bool) {
	state, err := s.Directory.Recent(ctx)
	if err == nil && state.Servers.ByName.Len() == 0 {
		// News is not repeated, so only a fresh state can say that there is nothing to come back for.
		state, err = s.Directory.Fresh(ctx)
	}
	if err != nil {
		return true // The links stay as they are while the log is away.
	}
	for server := range state.Servers.After("") {
		if !server.InUse() {
			continue
		}
		if l, err := s.borrow(server.Setup.Name); err == nil {
			l.tend()
			l.giveBack()
		}
	}
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	for name := range s.links.byName {
		if server, _ := s.Directory.Last().Servers.Server(name); !server.InUse() {
			s.links.retire(name)
		}
	}
	return len(s.links.byName) > 0 || state.Servers.ByName.Len() > 0
}

func (all *links) stop() {
	all.mu.Lock()
	all.stopped = true
	for name := range all.byName {
		all.retire(name)
	}
	all.mu.Unlock()

	defer time.AfterFunc(stopGrace, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		for l := range all.open {
			l.cutOff()
		}
	}).Stop()
	all.closing.Wait()
}
