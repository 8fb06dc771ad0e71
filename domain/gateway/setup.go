package gateway

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/secret"
	"github.com/parley/parley/domain/trust"
)

const (
	maxServers         = 200
	maxNameBytes       = 40
	maxConnectionBytes = 64 << 10
	maxTimeout         = 12 * time.Hour
	// readTimeout stays inside the minute after which many clients give up. An action goes on without its client.
	readTimeout   = 50 * time.Second
	actionTimeout = 5 * time.Minute
)

// Separator stands between the names of a server and of its tool, where the tools of several are in one list.
const Separator = "__"

// Sealed is shown in place of a value that is not written as a secret's name.
const Sealed = "(sealed)"

var (
	serverName   = regexp.MustCompile(`^[a-z0-9]+(?:[_-][a-z0-9]+)*$`)
	headerName   = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
)

// Terms say who may use a server, and what to make of its answers.
type Terms struct {
	Agents       []string    `json:"agents,omitzero" maxItems:"256" doc:"The agents that may use it."`
	Capabilities []string    `json:"capabilities,omitzero" maxItems:"256" doc:"Whoever holds one of these may use it too."`
	Trust        trust.Level `json:"trust,omitzero" default:"semi_trusted_customer" doc:"That of all it says."`
	Timeout      string      `json:"timeout,omitzero" doc:"How long a call may take: by default 50s for a read, and 5m for an action."`
	Inspect      bool        `json:"inspect,omitzero" doc:"Strike card numbers, keys and the like from its results, and raise an alert."`
}

// TimeLimit is how long the server has to answer.
func (t Terms) TimeLimit(isAction bool) time.Duration {
	if limit, err := time.ParseDuration(t.Timeout); err == nil {
		return limit
	}
	if isAction {
		return actionTimeout
	}
	return readTimeout
}

// Connection is how a server is reached. A value written secret:NAME stands for that secret.
type Connection struct {
	URL     string            `json:"url,omitzero" doc:"Of a server that speaks streamable HTTP."`
	Headers map[string]string `json:"headers,omitzero"`
	Command []string          `json:"command,omitzero" doc:"A program and its arguments, for a server that speaks over stdio."`
	Env     map[string]string `json:"env,omitzero" doc:"All of its environment, besides PATH and HOME."`
}

// Address is what may be shown of a Connection.
type Address struct {
	URL     string            `json:"url,omitzero" doc:"Only its origin."`
	Headers map[string]string `json:"headers,omitzero" doc:"Each value is the name of a secret, or (sealed)."`
	Command []string          `json:"command,omitzero"`
	Env     map[string]string `json:"env,omitzero" doc:"As the headers."`
	Secrets []string          `json:"secrets,omitzero" doc:"The names of those that it needs."`
}

// ServerSetup is a server as an admin gives it. Without a URL or a command, it changes the terms of one that exists.
type ServerSetup struct {
	Connection
	Terms
	Summary bool `json:"summary,omitzero" doc:"The answer only counts the tools, so it does not let the caller pin them."`
}

// Define decides on a server.
func (all Servers) Define(name string, setup ServerSetup, secrets secret.Store, key access.MasterKey) ([]event.Fact, error) {
	current, exists := all.ByName.Get(name)
	set, err := all.named(name, setup.Terms)
	if err != nil {
		return nil, err
	}
	given, err := codec.Encode(setup.Connection)
	if err != nil {
		return nil, err
	}
	before, err := key.Open(current.Setup.Connection)
	if err != nil {
		return nil, err
	}
	set.Address, set.Connection, set.Place = current.Setup.Address, current.Setup.Connection, current.Setup.Place
	if keeps := exists && reflect.ValueOf(setup.Connection).IsZero() || string(given) == before; !keeps {
		if len(given) > maxConnectionBytes {
			return nil, fault.TooLarge.New("the URL, the headers, the command and its environment may take %d bytes together", maxConnectionBytes)
		}
		if set.Address, err = setup.address(secrets); err != nil {
			return nil, err
		}
		set.Connection, set.Place = key.Seal(string(given)), key.Blind("place "+string(given))
	}
	if reflect.DeepEqual(set, current.Setup) {
		return nil, nil
	}
	return []event.Fact{set}, nil
}

// List decides on a server that its agents reach by themselves, and of which Parley keeps only the pins.
func (all Servers) List(name, endpoint string, level trust.Level) ([]event.Fact, error) {
	current, _ := all.ByName.Get(name)
	set, err := all.named(name, Terms{Trust: level})
	set.URL = notice.Origin(endpoint)
	if err != nil || current.Connects() || reflect.DeepEqual(set, current.Setup) {
		return nil, err
	}
	return []event.Fact{set}, nil
}

// IsServerName reports whether a server may have that name.
func IsServerName(name string) bool { return serverName.MatchString(name) && len(name) <= maxNameBytes }

// named checks all but a server's connection.
func (all Servers) named(name string, terms Terms) (set ServerSet, err error) {
	if !IsServerName(name) {
		return set, fault.InvalidField.At("name", "%.120q must be up to %d of a-z and 0-9, with single - or _ between them", name, maxNameBytes)
	}
	if _, exists := all.ByName.Get(name); !exists && all.ByName.Len() >= maxServers {
		return set, fault.LimitReached.New("there are %d servers already", maxServers)
	}
	set = ServerSet{Name: name, Terms: terms}
	set.Trust = cmp.Or(terms.Trust, trust.Customer)
	if set.Agents, err = access.DistinctNames("agents", terms.Agents); err != nil {
		return set, err
	}
	if set.Capabilities, err = access.Capabilities(terms.Capabilities); err != nil {
		return set, err
	}
	_, err = event.ParseSpan("timeout", terms.Timeout, 0, time.Millisecond, maxTimeout)
	return set, fault.First(err, set.Trust.Check())
}

func (c Connection) check() error {
	switch {
	case (c.URL == "") == (len(c.Command) == 0):
		return fault.InvalidField.At("url", "give either url or command")
	case c.URL != "" && len(c.Env) > 0:
		return fault.InvalidField.At("env", "goes with a command; a url takes headers")
	case c.URL != "":
		return fault.First(notice.CheckURL("url", c.URL), checkValues("headers", c.Headers, headerName, "\x00\r\n"))
	case len(c.Headers) > 0:
		return fault.InvalidField.At("headers", "go with a url; a command takes env")
	case c.Command[0] == "":
		return fault.InvalidField.At("command", "must begin with a program")
	}
	for i, argument := range c.Command {
		field := "command." + strconv.Itoa(i)
		if strings.ContainsRune(argument, 0) {
			return fault.InvalidField.At(field, "must not contain a NUL")
		}
		if err := secret.CheckReference(field, argument); err != nil {
			return err
		}
		if _, _, isSecret := secret.InArgument(c.Command[max(0, i-1)], argument); isSecret {
			return fault.InvalidField.At(field, "holds a password or a key, and a command is on the record; set it with 'parley secrets set NAME', and write secret:NAME")
		}
	}
	return checkValues("env", c.Env, variableName, "\x00")
}

func checkValues(field string, values map[string]string, names *regexp.Regexp, forbidden string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !names.MatchString(name) {
			return fault.InvalidField.At(field, "%.80q cannot be the name of one", name)
		}
		if strings.ContainsAny(values[name], forbidden) {
			return fault.InvalidField.At(field+"."+name, "must not contain any of %q", forbidden)
		}
		if err := secret.CheckReference(field+"."+name, values[name]); err != nil {
			return err
		}
	}
	return nil
}

func (c Connection) address(secrets secret.Store) (a Address, err error) {
	if err := c.check(); err != nil {
		return a, err
	}
	shown := c.mapValues(func(_, value string) string {
		_, name, isNamed := secret.NamedIn(value)
		if !isNamed {
			return Sealed
		}
		a.Secrets = append(a.Secrets, name)
		return value
	})
	a.URL, a.Headers, a.Command, a.Env = notice.Origin(c.URL), shown.Headers, c.Command, shown.Env
	slices.Sort(a.Secrets)
	a.Secrets = slices.Compact(a.Secrets)
	for _, name := range a.Secrets {
		if _, err := secrets.Sealed(name); err != nil {
			return a, fault.InvalidField.New("%s", err)
		}
	}
	return a, nil
}

// mapValues returns a copy with other values for the headers, the arguments and the variables. An argument has no name.
func (c Connection) mapValues(convert func(name, value string) string) Connection {
	c.Headers, c.Command, c.Env = maps.Clone(c.Headers), slices.Clone(c.Command), maps.Clone(c.Env)
	for _, values := range []map[string]string{c.Headers, c.Env} {
		for name, value := range values {
			values[name] = convert(name, value)
		}
	}
	for i := 1; i < len(c.Command); i++ {
		c.Command[i] = convert("", c.Command[i])
	}
	return c
}

// AsGiven returns the server's connection as its admin wrote it, with the names of secrets.
func (s Server) AsGiven(key access.MasterKey) (c Connection, err error) {
	stored, err := key.Open(s.Setup.Connection)
	if err != nil {
		return c, err
	}
	err = codec.DecodeStored([]byte(stored), &c)
	return c, err
}

// Open returns how to reach the server, with its secrets in place, and those of its values that must never be shown.
func (s Server) Open(secrets secret.Store, key access.MasterKey) (c Connection, hidden []string, err error) {
	if c, err = s.AsGiven(key); err != nil {
		return c, nil, err
	}
	opened := map[string]string{}
	for _, name := range s.Setup.Secrets {
		sealed, err := secrets.Sealed(name)
		if err != nil {
			return c, nil, err
		}
		if opened[name], err = key.Open(sealed); err != nil {
			return c, nil, err
		}
	}
	c = c.mapValues(func(name, value string) string {
		if before, wanted, isNamed := secret.NamedIn(value); isNamed {
			hidden = append(hidden, secret.Parts(opened[wanted])...)
			return before + opened[wanted]
		}
		if secret.LooksSecret(name, value) {
			hidden = append(hidden, secret.Parts(value)...)
		}
		return value
	})
	return c, append(hidden, notice.KeysIn(c.URL)...), nil
}
