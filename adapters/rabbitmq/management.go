package rabbitmq

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers"
)

const (
	managementTimeout = 10 * time.Second
	probeInterval     = 2 * time.Second
	// nothing is a permission that matches no name.
	nothing = "^$"
)

// management keeps agents' logins, through RabbitMQ's HTTP API.
type management struct {
	api      *rabbithole.Client
	vhost    string
	mesh     string
	agentURL url.URL
	// ours matches the logins of this mesh. Users are global, and no other is touched.
	ours *regexp.Regexp
	log  zerolog.Logger

	// changing keeps two requests from creating one user at once, which the broker refuses.
	changing sync.Mutex

	mu      sync.Mutex
	trouble error
}

func newManagement(options Options, broker amqp.URI, agentURL url.URL) (*management, error) {
	endpoint := &url.URL{Scheme: "http", Host: net.JoinHostPort(broker.Host, "15672")}
	if broker.Scheme == "amqps" {
		endpoint = &url.URL{Scheme: "https", Host: net.JoinHostPort(broker.Host, "15671")}
	}
	if options.ManagementURL != "" {
		var err error
		if endpoint, err = url.Parse(options.ManagementURL); err != nil || endpoint.Host == "" || !strings.HasPrefix(endpoint.Scheme, "http") {
			return nil, errors.New("--amqp-management must be like http://user:password@host:15672")
		}
	}
	user, password := broker.Username, broker.Password
	if endpoint.User != nil {
		user = endpoint.User.Username()
		password, _ = endpoint.User.Password()
	}
	endpoint.User = nil
	api, err := rabbithole.NewClient(strings.TrimRight(endpoint.String(), "/"), user, password)
	if err != nil {
		return nil, err
	}
	api.SetTimeout(managementTimeout)
	return &management{
		api: api, vhost: broker.Vhost, mesh: options.Mesh, agentURL: agentURL, log: options.Logger,
		ours: regexp.MustCompile(`^` + options.Mesh + `\.([A-Za-z0-9_:-]+)\.([a-z2-7]{20})$`),
	}, nil
}

// probe finds out what is missing, and says so when that changes.
func (m *management) probe() {
	trouble := m.check()
	m.mu.Lock()
	defer m.mu.Unlock()
	if trouble != nil && m.trouble == nil {
		m.log.Warn().Err(trouble).Msg("AMQP agents cannot be registered, frozen or revoked in the broker")
	}
	m.trouble = trouble
}

func (m *management) keepProbing(ctx context.Context) {
	for pause(ctx, probeInterval); ctx.Err() == nil; pause(ctx, probeInterval) {
		m.probe()
	}
}

func (m *management) health() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.trouble
}

// check also creates the vhost, which a broker that came back empty no longer has.
func (m *management) check() error {
	const needsTag = "the login for --amqp-management needs the tag administrator"
	me, err := m.api.Whoami()
	if _, unreachable := errors.AsType[*url.Error](err); unreachable {
		return fault.Unavailable.New("the broker's management API does not answer; it takes the plugin rabbitmq_management and the right --amqp-management").Because(err)
	} else if err != nil {
		return fault.Unavailable.New("the broker's management API refuses Parley: check the password, and " + needsTag).Because(err)
	}
	if !slices.Contains(me.Tags, "administrator") {
		return fault.Unavailable.New(needsTag)
	}
	_, err = m.api.GetVhost(m.vhost)
	if missing, ok := errors.AsType[rabbithole.ErrorResponse](err); ok && missing.StatusCode == http.StatusNotFound {
		err = discard(m.api.PutVhost(m.vhost, rabbithole.VhostSettings{}))
	}
	return unavailable(err)
}

func discard(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (m *management) user(login handlers.Login) string {
	return m.mesh + "." + login.Agent + "." + login.Credential
}

// Grant implements handlers.Broker.
func (m *management) Grant(_ context.Context, login handlers.Login, password string) (handlers.AMQPAccess, error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	user, queue := m.user(login), inboxPrefix+login.Agent
	exactly := func(name string) string { return "^" + regexp.QuoteMeta(name) + "$" }
	putUser := func() error {
		return discard(m.api.PutUser(user, rabbithole.UserSettings{Password: password, Tags: rabbithole.UserTags{}}))
	}
	err := putUser()
	if err != nil {
		err = putUser() // Another node may have been creating it too.
	}
	// Topic permissions allow everything while they are unset, so they come first.
	if err == nil {
		err = discard(m.api.UpdateTopicPermissionsIn(m.vhost, user, rabbithole.TopicPermissions{
			Exchange: inExchange, Write: "^" + regexp.QuoteMeta(login.Agent+"."), Read: nothing,
		}))
	}
	if err == nil {
		err = discard(m.api.UpdatePermissionsIn(m.vhost, user, rabbithole.Permissions{
			Configure: nothing, Write: exactly(inExchange), Read: exactly(queue),
		}))
	}
	address := m.agentURL
	address.User = url.UserPassword(user, password)
	return handlers.AMQPAccess{URL: address.String(), Queue: queue}, unavailable(err)
}

// Withdraw implements handlers.Broker.
func (m *management) Withdraw(_ context.Context, login handlers.Login) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	return unavailable(discard(m.api.DeleteUser(m.user(login))))
}

// Logins implements handlers.Broker. A user counts once it has its permissions,
// which Grant gives last.
func (m *management) Logins(context.Context) (logins []handlers.Login, err error) {
	permissions, err := m.api.ListPermissions()
	for _, permission := range permissions {
		if match := m.ours.FindStringSubmatch(permission.User); match != nil && permission.Vhost == m.vhost {
			logins = append(logins, handlers.Login{Agent: match[1], Credential: match[2]})
		}
	}
	return logins, unavailable(err)
}
