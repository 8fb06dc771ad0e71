package oidc

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

const (
	// metadataLife is also how long a signing key that the provider has withdrawn may still be trusted.
	metadataLife   = time.Hour
	requestTimeout = 10 * time.Second
	maxAnswerBytes = 1 << 20
)

// metadata is what the provider publishes about itself.
type metadata struct {
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	KeysURL     string   `json:"jwks_uri"`

	provider *oidc.Provider
	readAt   time.Time
}

type discovery struct {
	latest  atomic.Pointer[metadata]
	reading singleflight.Group
}

// discover returns recent metadata. Callers that wait together share one request.
func (p *Provider) discover(ctx context.Context) (*metadata, error) {
	if latest := p.discovery.latest.Load(); latest != nil && time.Since(latest.readAt) < metadataLife {
		return latest, nil
	}
	read := p.discovery.reading.DoChan("", func() (any, error) { return nil, p.readMetadata(context.WithoutCancel(ctx)) })
	select {
	case result := <-read:
		return p.discovery.latest.Load(), result.Err
	case <-ctx.Done():
		return nil, errUnreachable(ctx.Err())
	}
}

func (p *Provider) readMetadata(ctx context.Context) error {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.options.Issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return fault.Unauthenticated.New("the provider calls itself the issuer %.200q, and --oidc-issuer is %q", mismatch.Discovered, mismatch.Provided)
	}
	if err != nil {
		return errUnreachable(err)
	}
	found := &metadata{provider: provider, readAt: time.Now()}
	if err := provider.Claims(found); err != nil {
		return errUnreachable(err)
	}
	// The console sends browsers to the first, and the others get secrets or give keys.
	endpoints := []string{provider.Endpoint().AuthURL, provider.Endpoint().TokenURL, found.KeysURL}
	if userInfo := provider.UserInfoEndpoint(); userInfo != "" {
		endpoints = append(endpoints, userInfo)
	}
	for _, endpoint := range endpoints {
		if !IsSecureURL(endpoint) {
			return fault.Unauthenticated.New("the provider's metadata has the endpoint %.200q, which is not an https:// URL", endpoint)
		}
	}
	p.discovery.latest.Store(found)
	return nil
}

// IsSecureURL holds for HTTPS, and for HTTP that does not leave the machine.
func IsSecureURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil {
		return false
	}
	isLocal := parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
	return parsed.Scheme == "https" || parsed.Scheme == "http" && isLocal
}

func errUnreachable(cause error) error {
	return fault.Unavailable.New("the provider cannot be reached: %.200s", command.Reason(cause))
}

// newClient follows no redirect, which could take the client's secret to another host.
func newClient() *http.Client {
	return &http.Client{
		Timeout: requestTimeout, Transport: boundedTransport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// boundedTransport limits the size of answers, which the library reads whole.
type boundedTransport struct{}

func (boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
