package notices

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/outbound"
	"github.com/parley/parley/handlers/paging"
)

// Channel is a place where people are told of things, without its secrets.
type Channel struct {
	Name string `json:"name"`
	channel.Settings
	Host        string `json:"host" doc:"The rest of the URL is kept secret."`
	CallbackURL string `json:"callback_url,omitzero" doc:"For slack: the app's Interactivity Request URL."`
	Disabled    bool   `json:"disabled,omitzero" doc:"Its URL answered 410, so it is told nothing until it is set again."`
}

func (s *Service) describe(c channel.Set) Channel {
	described := Channel{Name: c.Name, Settings: c.Settings, Host: c.Host}
	if c.Kind == channel.Slack {
		described.CallbackURL = s.Node.PublicURL + "/hooks/slack/" + c.Name
	}
	return described
}

// SetChannel sets a channel up, in place of any of that name.
func (s *Service) SetChannel(ctx context.Context, by command.Caller, name string, setup channel.Setup) (Channel, error) {
	key, urlErr := s.MasterKey, outbound.CheckURL(s.Poster, "url", setup.URL)
	request := directory.Blinded(func(blind access.Blinder) any {
		return command.Named("channels.set", name, setup.Settings, blind(setup.URL), blind(setup.Secret))
	})
	result, err := s.Directory.Administer(ctx, by, request, func(state control.State, _ time.Time) ([]event.Fact, error) {
		facts, err := state.Channels.Define(name, setup, state.Keys, key.Seal)
		if err != nil {
			return nil, err
		}
		return facts, urlErr
	})
	set, _ := command.FactOf[channel.Set](result.Events)
	return s.describe(set), err
}

// RemoveChannel ends a channel.
func (s *Service) RemoveChannel(ctx context.Context, by command.Caller, name string) (channel.Removed, error) {
	removed := channel.Removed{Name: name}
	_, err := s.Directory.Administer(ctx, by, command.Named("channels.remove", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		_, err := state.Channels.Channel(name)
		return []event.Fact{removed}, err
	})
	return removed, err
}

// Channels lists the channels.
func (s *Service) Channels(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[Channel], error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return paging.Page[Channel]{}, err
	}
	page := paging.Take(state.Channels.After(want.After), want.Limit, func(c channel.Set) string { return c.Name })
	return paging.Map(page, func(c channel.Set) Channel {
		described := s.describe(c)
		described.Disabled = state.Channels.IsDisabled(c.Name)
		return described
	}), nil
}

// Disabled gives 1 for each channel that is, and 0 for any other.
func (s *Service) Disabled(ctx context.Context) (map[string]float64, error) {
	state, err := s.Directory.Recent(ctx)
	disabled := map[string]float64{}
	for c := range state.Channels.After("") {
		disabled[c.Name] = 0
		if state.Channels.IsDisabled(c.Name) {
			disabled[c.Name] = 1
		}
	}
	return disabled, err
}

var errDisabled = errors.New("the channel is disabled, since its URL answered 410")

// postToChannel goes by the channel's settings as they are now, so that a corrected URL gets what is still due.
func (s *Service) postToChannel(ctx context.Context, name string, e event.Event) (outbound.Reply, error) {
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return outbound.Reply{}, err
	}
	c, err := state.Channels.Channel(name)
	if err != nil {
		return outbound.Reply{}, err
	}
	if state.Channels.IsDisabled(name) {
		return outbound.Reply{}, errDisabled
	}
	post, err := s.channelPost(c, e)
	if err != nil {
		return outbound.Reply{}, err
	}
	reply, err := s.Poster.Post(ctx, post)
	if reply.Status != http.StatusGone {
		return reply, err
	}
	s.Node.Logger.Warn().Str("channel", name).Msg("disabling a channel whose URL answered 410; set it again to use it")
	_, err = s.Directory.Change(ctx, command.System, nil, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Channels.Disable(c), nil
	})
	return reply, err
}

func (s *Service) channelPost(c channel.Set, e event.Event) (post outbound.Post, err error) {
	post.Event = e
	post.URL, err = s.MasterKey.Open(c.URL)
	if err != nil {
		return post, err
	}
	post.Secret, err = s.MasterKey.Open(c.Secret)
	if err != nil {
		return post, err
	}
	if render := s.Renderers[c.Kind]; render != nil {
		post.Rendering, err = render(e, post.Secret, s.Node.Now())
	}
	return post, err
}
