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

	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/signal"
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

	mu sync.Mutex
	// errProbe is what the last probe found wrong.
	errProbe error
}

func newManagement(options Options, broker amqp.URI, agentURL url.URL) (*management, error) {
	endpoint := &url.URL{Scheme: "http", Host: net.JoinHostPort(broker.Host, "15672")}
	if broker.Scheme == "amqps" {
		endpoint = &url.URL{Scheme: "https", Host: net.JoinHostPort(broker.Host, "15671")}
	}
	if options.ManagementURL != "" {
		var err error
		endpoint, err = url.Parse(options.ManagementURL)
		if err != nil || endpoint.Host == "" || !strings.HasPrefix(endpoint.Scheme, "http") {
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
		ours: regexp.MustCompile(`^` + options.Mesh + `\.([A-Za-z0-9_:-]+)\.([a-z2-7]{20}(?:-\d+)?)$`),
	}, nil
}

// probe finds out what is missing, and says so when that changes.
func (m *management) probe() {
	err := m.check()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil && m.errProbe == nil {
		m.log.Warn().Err(err).Msg("AMQP agents cannot be registered, frozen or revoked in the broker")
	}
	m.errProbe = err
}

func (m *management) keepProbing(ctx context.Context) {
	for signal.Pause(ctx, probeInterval) {
		m.probe()
	}
}

func (m *management) health() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.errProbe
}

// check also creates the vhost, which a broker that came back empty no longer has.
func (m *management) check() error {
	const needsTag = "the login for --amqp-management needs the tag administrator"
	me, err := m.api.Whoami()
	if _, unreachable := errors.AsType[*url.Error](err); unreachable || isNotFound(err) {
		return fault.Unavailable.New("the broker's management API does not answer; " +
			"it takes the plugin rabbitmq_management and an --amqp-management such as http://host:15672").Because(err)
	}
	if err != nil {
		return fault.Unavailable.New("the broker's management API refuses Parley: check the password, and " + needsTag).Because(err)
	}
	if !slices.Contains(me.Tags, "administrator") {
		return fault.Unavailable.New(needsTag)
	}
	_, err = m.api.GetVhost(m.vhost)
	if isNotFound(err) {
		err = discard(m.api.PutVhost(m.vhost, rabbithole.VhostSettings{}))
	}
	return unavailable(err)
}

func isNotFound(err error) bool {
	answer, ok := errors.AsType[rabbithole.ErrorResponse](err)
	return ok && answer.StatusCode == http.StatusNotFound
}

func discard(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// Drained implements relay.Broker. The broker's counts are some seconds old, and absent for a queue that is new.
func (m *management) Drained(_ context.Context, agent string) (bool, error) {
	queue, err := m.api.GetQueue(m.vhost, inboxPrefix+agent)
	if err != nil {
		return false, unavailable(err)
	}
	return queue.Messages == 0 && queue.MessagesDetails != nil, nil
}

func (m *management) user(login delivery.Login) string {
	return m.mesh + "." + login.Agent + "." + login.Credential
}

// Grant implements relay.Broker.
func (m *management) Grant(_ context.Context, login delivery.Login, password string) (delivery.AMQPAccess, error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	user, queue := m.user(login), inboxPrefix+login.Agent
	if err := m.putUser(user, password); err != nil {
		return delivery.AMQPAccess{}, unavailable(err)
	}
	// Topic permissions allow everything while they are unset, so they come first.
	topics := rabbithole.TopicPermissions{Exchange: inExchange, Write: ownKeys(login.Agent), Read: nothing}
	if err := discard(m.api.UpdateTopicPermissionsIn(m.vhost, user, topics)); err != nil {
		return delivery.AMQPAccess{}, unavailable(err)
	}
	permissions := rabbithole.Permissions{Configure: nothing, Write: exactly(inExchange), Read: exactly(queue)}
	if err := discard(m.api.UpdatePermissionsIn(m.vhost, user, permissions)); err != nil {
		return delivery.AMQPAccess{}, unavailable(err)
	}
	address := m.agentURL
	address.User = url.UserPassword(user, password)
	return delivery.AMQPAccess{URL: address.String(), Queue: queue}, nil
}

// putUser tries twice, since the broker refuses while another node is creating the same user.
func (m *management) putUser(user, password string) error {
	settings := rabbithole.UserSettings{Password: password, Tags: rabbithole.UserTags{}}
	if discard(m.api.PutUser(user, settings)) == nil {
		return nil
	}
	return discard(m.api.PutUser(user, settings))
}

// Withdraw implements relay.Broker.
func (m *management) Withdraw(_ context.Context, login delivery.Login) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	return unavailable(discard(m.api.DeleteUser(m.user(login))))
}

// logins lists the users that have permissions, which Grant gives last, and says of each whether
// they are right. They can go wrong later: deleting an exchange silently deletes its topic permissions.
func (m *management) logins() (map[delivery.Login]bool, error) {
	permissions, err := m.api.ListPermissions()
	if err != nil {
		return nil, unavailable(err)
	}
	topics, err := m.api.ListTopicPermissions()
	if err != nil {
		return nil, unavailable(err)
	}
	confined := map[string]rabbithole.TopicPermissionInfo{}
	for _, topic := range topics {
		if topic.Vhost == m.vhost && topic.Exchange == inExchange {
			confined[topic.User] = topic
		}
	}
	logins := map[delivery.Login]bool{}
	for _, permission := range permissions {
		if match := m.ours.FindStringSubmatch(permission.User); match != nil && permission.Vhost == m.vhost {
			agent := match[1]
			logins[delivery.Login{Agent: agent, Credential: match[2]}] = confined[permission.User].Write == ownKeys(agent) &&
				permission.Configure == nothing && permission.Write == exactly(inExchange) && permission.Read == exactly(inboxPrefix+agent)
		}
	}
	return logins, nil
}

func exactly(name string) string { return "^" + regexp.QuoteMeta(name) + "$" }

func ownKeys(agent string) string { return "^" + regexp.QuoteMeta(agent+".") }
