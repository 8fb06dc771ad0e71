package mesh

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/trigger"
)

// Transport is how an agent gets its inbox and its calls.
type Transport string

// The transports by which an agent gets its inbox.
const (
	// TransportInbox is long poll or WebSocket.
	TransportInbox Transport = "inbox"
	// TransportAMQP is a queue in the broker.
	TransportAMQP Transport = "amqp"
	// TransportPush is an inbox for messages, and HTTP requests to the agent for calls.
	TransportPush Transport = "push"
)

// Registration is what an agent says about itself.
type Registration struct {
	ID           string               `json:"id" pattern:"^[A-Za-z0-9_:-]{1,100}$"`
	Capabilities []string             `json:"capabilities,omitzero" maxItems:"256" doc:"They replace any earlier ones. With its own token an agent can name only those that a key has given it."`
	Signals      []Signal             `json:"signals,omitzero" enum:"arrival,departure,offline,online" doc:"The signals to put in its inbox."`
	Transport    Transport            `json:"transport,omitzero" enum:"inbox,amqp,push" doc:"By default the one that the agent has, or inbox."`
	Endpoint     string               `json:"endpoint,omitzero" doc:"A URL whose origin discovery shows. With the transport push, calls are posted to it."`
	Secret       string               `json:"secret,omitzero" doc:"For push: signs each request. By default the one before, or a new one."`
	Functions    []function.Function  `json:"functions,omitzero" maxItems:"256" doc:"They replace any earlier ones, but for those of a replica that is still live."`
	Triggers     []trigger.Definition `json:"triggers,omitzero" maxItems:"64" doc:"If given, they replace those that the agent declared before, in the same way."`
	Journal      bool                 `json:"journal,omitzero" doc:"For push: claim its calls with journal."`

	// Renews has it stored even if it changes nothing.
	Renews bool `json:"-"`
}

// Complete gives a registration that names no transport the agent's own, and for push what goes with that.
func (r Registry) Complete(registration Registration, key access.MasterKey) (_ Registration, err error) {
	agent, _ := r.Agent(registration.ID)
	switch {
	case registration.Transport != "":
	case agent.Brokered:
		registration.Transport = TransportAMQP
	case agent.PushTo != "":
		registration.Transport = TransportPush
		registration.Journal = registration.Journal || agent.Journal
		if registration.Endpoint == "" {
			registration.Endpoint, err = notice.Reveal(key, agent.PushTo, agent.WholeEndpoint)
		}
	}
	return registration, err
}

// Declared returns what a registration says, whether it had to be stored or not.
func (r Registry) Declared(registration Registration, key access.MasterKey) (Registered, error) {
	registration, err := r.Complete(registration, key)
	if err != nil {
		return Registered{}, err
	}
	return registration.fact(key)
}

// holds reports whether the registry would be as it is after that registration, but for its time.
func (r Registry) holds(fact Registered, by event.Actor, key access.MasterKey) bool {
	agent, _ := r.Agent(fact.AgentID)
	version := fact.Version().ID
	if token, known := r.Token(fact.TokenID); known && token.Version != version {
		return false
	}
	has, errHas := notice.Reveal(key, agent.Endpoint, agent.WholeEndpoint)
	wants, errWants := notice.Reveal(key, fact.Endpoint, fact.WholeEndpoint)
	return agent.Registered && agent.Latest == version && agent.transport() == fact.Transport && agent.Journal == fact.Journal &&
		errHas == nil && errWants == nil && has == wants && agent.Endpoint == fact.Endpoint &&
		slices.Equal(agent.Capabilities, fact.Capabilities) && slices.Equal(agent.Signals, fact.Signals) &&
		slices.Equal(agent.Allowed, agent.allowedAfter(fact, by))
}

func (a Agent) transport() Transport {
	switch {
	case a.Brokered:
		return TransportAMQP
	case a.PushTo != "":
		return TransportPush
	default:
		return TransportInbox
	}
}

func (r Registration) fact(key access.MasterKey) (Registered, error) {
	fact := Registered{
		AgentID: r.ID, Transport: cmp.Or(r.Transport, TransportInbox), Signals: []Signal{}, Journal: r.Journal,
	}
	fact.Endpoint, fact.WholeEndpoint = notice.Conceal(key, r.Endpoint)
	if r.Triggers != nil {
		fact.Triggers = trigger.DeclaredIDs(r.ID, r.Triggers)
	}
	err := access.CheckName("id", r.ID)
	if err != nil {
		return fact, err
	}
	if fact.Capabilities, err = access.Capabilities(r.Capabilities); err != nil {
		return fact, err
	}
	for i, signal := range r.Signals {
		if !slices.Contains(Signals(), signal) {
			return fact, fault.InvalidField.At("signals."+strconv.Itoa(i), "%.40q is not one of %s", signal, fault.List(Signals()))
		}
		if !slices.Contains(fact.Signals, signal) {
			fact.Signals = append(fact.Signals, signal)
		}
	}
	fact.Functions, err = function.CheckAll(r.Functions)
	if err != nil {
		return fact, err
	}
	return fact, r.checkTransport(fact.Transport)
}

func (r Registration) checkTransport(transport Transport) error {
	switch {
	case transport != TransportInbox && transport != TransportAMQP && transport != TransportPush:
		return fault.InvalidField.At("transport", "%.40q is not inbox, amqp or push", transport)
	case r.Secret != "" && transport != TransportPush:
		return fault.InvalidField.At("secret", "is only for the transport push")
	case r.Secret != "":
		return fault.First(notice.CheckURL("endpoint", r.Endpoint), notice.CheckSecret(r.Secret))
	case r.Endpoint != "" || transport == TransportPush:
		return notice.CheckURL("endpoint", r.Endpoint)
	default:
		return nil
	}
}

// SetSecret decides on the secret of a push agent: the one that it gives, the one that it has, or a new one.
func (r Registry) SetSecret(registration Registration, vault trigger.Vault) ([]event.Fact, error) {
	registration, err := r.Complete(registration, vault.MasterKey)
	if err != nil {
		return nil, err
	}
	agent, _ := r.Agent(registration.ID)
	current, err := vault.Open(agent.Secret)
	if err != nil {
		return nil, err
	}
	wanted := cmp.Or(registration.Secret, current, vault.Generate())
	if registration.Transport != TransportPush || wanted == current {
		return nil, nil
	}
	return []event.Fact{SecretSet{registration.ID, vault.Seal(wanted)}}, nil
}

// Register decides on a first or a repeated registration, which is stored only if it changes something. A key gets a new
// token for the agent; an agent that registers itself keeps the one it has, so
// that it cannot outlive the revocation of that token.
func (r Registry) Register(
	by access.Principal, keys access.Keyring, registration Registration, credential access.Credential, key access.MasterKey,
) ([]event.Fact, error) {
	registered, err := r.Declared(registration, key)
	if err != nil {
		return nil, err
	}
	agent, known := r.Agent(registration.ID)
	if known {
		err = mayManage(by, agent)
	} else {
		agent.Owner = by.Actor
		err = by.NeedSelfOr(registration.ID, access.Enrol)
	}
	if err != nil {
		return nil, err
	}
	if err := agent.mayIssueTokenTo(by); err != nil {
		return nil, err
	}
	if err := agent.mayGetFrom(by, keys, registered.Capabilities); err != nil {
		return nil, err
	}
	registered.Owner = agent.Owner
	if by.Is(registered.AgentID) {
		registered.TokenID = by.Credential
	}

	var facts []event.Fact
	if !agent.Registered {
		// The signal comes first, so that an agent does not hear of its own arrival.
		facts = append(facts, Arrived{AgentID: registered.AgentID, Capabilities: registered.Capabilities})
	}
	if registration.Renews || !r.holds(registered, by.Actor, key) {
		facts = append(facts, registered)
	}
	if !by.Is(registered.AgentID) {
		facts = append(facts, TokenIssued{AgentID: registered.AgentID, TokenID: credential.ID, MasterKey: credential.MasterKey})
	}
	return facts, nil
}

func (a Agent) mayIssueTokenTo(by access.Principal) error {
	if err := a.inGoodStanding(); err != nil || a.Role == "" || by.Role != access.Enroller {
		return err
	}
	return fault.Forbidden.At("id", "%q has the role %s, so only an admin can get another token for it", a.ID, a.Role)
}

// Admit gets a key a token for an agent. It registers the agent, and issues a token, only
// if that is not done, so that what the agent has declared stays and each start adds nothing.
func (r Registry) Admit(
	by access.Principal, keys access.Keyring, id string, credential access.Credential, key access.MasterKey,
) ([]event.Fact, error) {
	agent, _ := r.Agent(id)
	if err := by.Need(access.Enrol); err != nil {
		return nil, err
	}
	if !agent.Registered {
		return r.Register(by, keys, Registration{ID: id}, credential, key)
	}
	facts, err := r.IssueToken(by, id, credential)
	if err != nil || r.TokenFrom(by.Actor, id, access.GenerationOf(credential.ID)) != "" {
		return nil, err
	}
	return facts, nil
}

// IssueToken gets a key another token for an agent, and leaves the registration as it is.
// An agent cannot, or it could outlive the revocation of its token.
func (r Registry) IssueToken(by access.Principal, id string, credential access.Credential) ([]event.Fact, error) {
	if err := by.Need(access.Enrol); err != nil {
		return nil, err
	}
	agent, err := r.Managed(by, id)
	if err != nil {
		return nil, err
	}
	if err := agent.mayIssueTokenTo(by); err != nil {
		return nil, err
	}
	return []event.Fact{TokenIssued{id, credential.ID, credential.MasterKey}}, nil
}

// TokenFrom returns the id of a working token that a key got for an agent under the master key of that generation or a later one, or "".
func (r Registry) TokenFrom(key event.Actor, agent string, generation int) string {
	for token := range r.Tokens(agent, "") {
		if token.IssuedBy == key && token.RevokedAt.IsZero() && access.GenerationOf(token.ID) >= generation {
			return token.ID
		}
	}
	return ""
}

// Unregister decides on a departure.
func (r Registry) Unregister(by access.Principal, id string) ([]event.Fact, error) {
	agent, err := r.Managed(by, id)
	if err != nil {
		return nil, err
	}
	if !agent.Registered {
		return nil, Unknown("id", id)
	}
	return []event.Fact{r.departure(agent)}, nil
}

func (r Registry) departure(agent Agent) Departed {
	sole := []string{}
	for _, capability := range agent.Capabilities {
		if count, _ := r.holders.Get(capability); count == 1 {
			sole = append(sole, capability)
		}
	}
	return Departed{AgentID: agent.ID, Capabilities: agent.Capabilities, SoleCapabilities: sole}
}

// Managed returns the agent if the caller is the agent, its owner or an admin.
func (r Registry) Managed(by access.Principal, id string) (Agent, error) {
	agent, err := r.Known(id)
	if err != nil {
		return Agent{}, err
	}
	return agent, mayManage(by, agent)
}

func mayManage(by access.Principal, agent Agent) error {
	switch {
	case by.Actor == agent.Owner:
		return nil
	case by.Role == access.Enroller:
		return fault.WrongIdentity.At("id", "%q belongs to another key, whose agents an admin can pass on with 'parley keys hand-over'", agent.ID)
	default:
		return by.NeedSelfOr(agent.ID, access.Administer)
	}
}
