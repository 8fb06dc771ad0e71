package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/parley/parley/adapters/rest"
	"github.com/parley/parley/internal/textfile"
)

// port is the server's listening socket. It stays open while a node with damaged views
// gives way to a new one, so that a liveness probe does not take that for a death.
type port struct {
	listener *net.TCPListener
	tls      *tls.Config
	// endStandIn is set while a stand-in answers.
	endStandIn func()
}

// open binds the address, unless that is done.
func (p *port) open(ctx context.Context, config Config) error {
	if p.listener != nil {
		return nil
	}
	if config.TLSCert != "" {
		certificate, err := loadKeyPair(config.TLSCert, config.TLSKey)
		if err != nil {
			return fmt.Errorf("load --tls-cert and --tls-key: %w", err)
		}
		p.tls = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	p.listener = listener.(*net.TCPListener)
	return nil
}

func (p *port) close() {
	p.dismissStandIn()
	if p.listener != nil {
		_ = p.listener.Close() // It fails only if it is closed already.
	}
}

func (p *port) scheme() string {
	if p.tls != nil {
		return "https"
	}
	return "http"
}

func (p *port) url() string { return p.scheme() + "://" + p.listener.Addr().String() }

// publicURL puts the machine's name in place of an address that means all of its addresses.
func (p *port) publicURL() string {
	address := p.listener.Addr().(*net.TCPAddr)
	if name, err := os.Hostname(); err == nil && address.IP.IsUnspecified() {
		return p.scheme() + "://" + net.JoinHostPort(name, strconv.Itoa(address.Port))
	}
	return p.url()
}

// localURL is for programs on this machine. With TLS they need the public one, since a certificate is for a name.
func (p *port) localURL(publicURL string) string {
	address := *p.listener.Addr().(*net.TCPAddr)
	if p.tls != nil {
		return publicURL
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

// lend has a server accept connections until it is shut down. The last server's must have ended.
func (p *port) lend(server *http.Server) (ended <-chan error) {
	p.dismissStandIn()
	result := make(chan error, 1)
	if err := p.listener.SetDeadline(time.Time{}); err != nil {
		result <- err
		return result
	}
	server.TLSConfig = p.tls.Clone()
	// gRPC needs HTTP/2, with TLS or without.
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		if p.tls != nil {
			result <- server.ServeTLS(lentListener{p.listener}, "", "")
		} else {
			result <- server.Serve(lentListener{p.listener})
		}
	}()
	return result
}

// lentListener ends a server's Accept when that closes it, and leaves the socket open.
type lentListener struct{ *net.TCPListener }

func (l lentListener) Close() error { return l.SetDeadline(time.Now()) }

// standIn says why nothing can be served, until the port is next lent.
func (p *port) standIn(reason string) {
	const timeout = time.Second
	server := &http.Server{Handler: rest.StandIn(reason), ReadTimeout: timeout, WriteTimeout: timeout}
	server.SetKeepAlivesEnabled(false)
	ended := p.lend(server)
	p.endStandIn = func() {
		// The timeouts above end any request that this does not wait for.
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		_ = server.Shutdown(ctx)
		<-ended //nolint:errcheck // It only says that the server was shut down.
	}
}

func (p *port) dismissStandIn() {
	if p.endStandIn != nil {
		p.endStandIn()
		p.endStandIn = nil
	}
}

func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := textfile.Read(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := textfile.Read(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}
