// Package channel holds the rules for the places where people are told of approvals, alerts and incidents.
package channel

import (
	"cmp"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/table"
)

// Kind is the form in which a channel sends.
type Kind string

// The kinds of channel.
const (
	Webhook Kind = "webhook"
	Slack   Kind = "slack"
	// Aegis is a webhook in the form that AegisAgent's WebhookHandler reads.
	Aegis Kind = "aegis"
)

const (
	maxChannels    = 64
	maxApprovers   = 1000
	maxSecretBytes = 1024
)

// usualTypes lists the event types that each kind tells of by default.
var usualTypes = map[Kind][]string{
	Webhook: typesOf(
		approval.Requested{}, approval.Approved{}, approval.Rejected{}, approval.Expired{}, approval.Withdrawn{}, approval.Consumed{},
		action.InDoubt{}, action.Resolved{}, call.Diverged{},
		incident.Alert{}, incident.Opened{}, incident.Closed{},
	),
	Slack: typesOf(approval.Requested{}, action.InDoubt{}, call.Diverged{}, incident.Alert{}),
	Aegis: typesOf(approval.Approved{}, approval.Rejected{}, approval.Expired{}),
}

// supportedTypes adds those that can be many, and so must be asked for.
var supportedTypes = map[Kind][]string{
	Webhook: slices.Concat(usualTypes[Webhook], typesOf(call.Failed{}, call.TimedOut{}, delivery.Parked{}, audit.Checkpoint{})),
	Slack:   slices.Concat(usualTypes[Slack], typesOf(call.Failed{}, call.TimedOut{})),
	Aegis:   usualTypes[Aegis],
}

func typesOf(facts ...event.Fact) (types []string) {
	for _, fact := range facts {
		types = append(types, fact.Header().Type)
	}
	return types
}

// Tells reports whether any channel could tell of that event type.
func Tells(eventType string) bool { return slices.Contains(supportedTypes[Webhook], eventType) }

// Settings is a channel without its secrets.
type Settings struct {
	Kind          Kind              `json:"kind,omitzero" enum:"webhook,slack,aegis" default:"webhook"`
	EventTypes    []string          `json:"event_types,omitzero" doc:"By default all that its kind can tell of, but for failed calls, parked events and checkpoints."`
	ApproverGroup string            `json:"approver_group,omitzero" doc:"Leaves out the requests for approval that do not need this group."`
	Approvers     map[string]string `json:"approvers,omitzero" doc:"For slack: the id of the key that each Slack user id decides as."`
}

// Setup is a channel as an admin gives it.
type Setup struct {
	Settings
	URL    string `json:"url" required:"true" doc:"For slack, that of an incoming webhook."`
	Secret string `json:"secret" required:"true" doc:"Signs what is sent. For slack, the app's signing secret."`
}

// Set records a channel, which replaces any of that name. Its URL is sealed, since Slack's is a credential.
type Set struct {
	Name string `json:"name"`
	Settings
	Host   string        `json:"host"`
	URL    access.Sealed `json:"url"`
	Secret access.Sealed `json:"secret"`
}

// Removed ends a channel, and what it had yet to send.
type Removed struct {
	Name string `json:"name"`
}

// Disabled records that a channel's URL answered 410, by which Standard Webhooks asks for no more posts.
type Disabled struct {
	Name string `json:"name"`
}

func (f Disabled) Header() event.Envelope {
	return event.Envelope{Type: "parley.channel.disabled.v1", Subject: f.Name}
}

func (f Set) Header() event.Envelope {
	return event.Envelope{Type: "parley.channel.set.v1", Subject: f.Name}
}

func (f Removed) Header() event.Envelope {
	return event.Envelope{Type: "parley.channel.removed.v1", Subject: f.Name}
}

// Wants reports whether the channel tells of an event.
func (s Settings) Wants(e *event.Event) bool {
	listed := slices.Contains(s.EventTypes, e.Type)
	// A Slack channel that is sent requests for approval is also sent all else that needs a person.
	implied := s.Kind == Slack && slices.Contains(usualTypes[Slack], e.Type) &&
		slices.Contains(s.EventTypes, approval.Requested{}.Header().Type)
	if !listed && !implied {
		return false
	}
	switch fact := e.Fact.(type) {
	case approval.Requested:
		return s.ApproverGroup == "" || slices.Contains(fact.ApproverGroups, s.ApproverGroup)
	case action.InDoubt:
		return s.ApproverGroup == "" || len(fact.ApproverGroups) == 0 || slices.Contains(fact.ApproverGroups, s.ApproverGroup)
	case incident.Alert:
		// Doubts and divergences reach Slack by their own events.
		return s.Kind != Slack || fact.AboutMail() || fact.AboutServer()
	default:
		return true
	}
}

// Channels is every channel.
type Channels struct {
	byName   table.Table[Set]
	disabled table.Table[struct{}]
}

// Evolve applies one event.
func (c Channels) Evolve(e event.Event) Channels {
	switch fact := e.Fact.(type) {
	case Set:
		c.byName = c.byName.With(fact.Name, fact)
		c.disabled = c.disabled.Without(fact.Name)
	case Disabled:
		c.disabled = c.disabled.With(fact.Name, struct{}{})
	case Removed:
		c.byName = c.byName.Without(fact.Name)
		c.disabled = c.disabled.Without(fact.Name)
	}
	return c
}

// After yields the channels whose names sort after the given one.
func (c Channels) After(name string) iter.Seq[Set] { return c.byName.After(name) }

// Channel returns the one of that name.
func (c Channels) Channel(name string) (Set, error) {
	channel, ok := c.byName.Get(name)
	if !ok {
		return channel, fault.NotFound.At("name", "there is no channel %.120q", name)
	}
	return channel, nil
}

// IsDisabled reports whether the channel is told nothing until it is set again.
func (c Channels) IsDisabled(name string) bool {
	_, disabled := c.disabled.Get(name)
	return disabled
}

// Disable decides on a channel that answered 410. One that has been set again since then may have another URL.
func (c Channels) Disable(posted Set) []event.Fact {
	if current, _ := c.byName.Get(posted.Name); current.URL != posted.URL || c.IsDisabled(posted.Name) {
		return nil
	}
	return []event.Fact{Disabled{posted.Name}}
}

// Define decides on a channel.
func (c Channels) Define(name string, d Setup, keys access.Keyring, seal func(string) access.Sealed) ([]event.Fact, error) {
	d.Kind = cmp.Or(d.Kind, Webhook)
	if len(d.EventTypes) == 0 {
		d.EventTypes = usualTypes[d.Kind]
	}
	if _, exists := c.byName.Get(name); !exists && c.byName.Len() >= maxChannels {
		return nil, fault.LimitReached.New("there are %d channels already", maxChannels)
	}
	err := fault.First(
		access.CheckName("name", name),
		d.check(),
		notice.CheckURL("url", d.URL),
		d.checkApprovers(keys),
	)
	if err != nil {
		return nil, err
	}
	to, err := url.Parse(d.URL)
	if err != nil {
		return nil, err
	}
	return []event.Fact{Set{name, d.Settings, to.Host, seal(d.URL), seal(d.Secret)}}, nil
}

func (d Setup) check() error {
	if supportedTypes[d.Kind] == nil {
		return fault.InvalidField.At("kind", "%.40q is not webhook, slack or aegis", d.Kind)
	}
	for _, eventType := range d.EventTypes {
		if !slices.Contains(supportedTypes[d.Kind], eventType) {
			return fault.InvalidField.At("event_types", "%.80q is not one of %s", eventType, strings.Join(supportedTypes[d.Kind], ", "))
		}
	}
	if d.ApproverGroup != "" {
		if err := access.CheckName("approver_group", d.ApproverGroup); err != nil {
			return err
		}
	}
	switch {
	case d.Kind == Webhook:
		return notice.CheckSecret(d.Secret)
	case d.Secret == "":
		return fault.InvalidField.At("secret", "is required")
	default:
		return event.CheckLine("secret", d.Secret, maxSecretBytes)
	}
}

func (d Setup) checkApprovers(keys access.Keyring) error {
	if len(d.Approvers) > 0 && d.Kind != Slack || len(d.Approvers) > maxApprovers {
		return fault.InvalidField.At("approvers", "only a slack channel has them, and at most %d", maxApprovers)
	}
	for _, user := range slices.Sorted(maps.Keys(d.Approvers)) {
		if err := access.CheckName("approvers", user); err != nil {
			return err
		}
		if key, _ := keys.Key(d.Approvers[user]); !key.Role.Can(access.Approve) {
			return fault.InvalidField.At("approvers."+user, "must be the id of an approver's key, which the list of keys shows")
		}
	}
	return nil
}
