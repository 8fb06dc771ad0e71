package notices

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/outbound"
)

// SlackRequest is one that Slack has signed for a channel.
type SlackRequest struct {
	service *Service
	channel channel.Set
}

// VerifySlack refuses a request that does not bear the channel's signature.
func (s *Service) VerifySlack(ctx context.Context, name string, request trigger.Request) (SlackRequest, error) {
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return SlackRequest{}, err
	}
	c, _ := state.Channels.Channel(name)
	if c.Kind != channel.Slack {
		return SlackRequest{}, fault.NotFound.At("name", "there is no slack channel %.120q", name)
	}
	secret, err := s.MasterKey.Open(c.Secret)
	if err != nil {
		return SlackRequest{}, err
	}
	if refusal := (trigger.Settings{Source: trigger.Slack}).Verify(request, []string{secret}, s.Node.Now()); refusal != nil {
		s.CountRefusal(string(trigger.Slack), string(refusal.Reason))
		return SlackRequest{}, fault.BadSignature.New("%s", refusal.Detail)
	}
	return SlackRequest{s, c}, nil
}

// NoteUnreadable counts a request whose body could not be read.
func (s *Service) NoteUnreadable(context.Context, string, error) {
	s.CountRefusal(string(trigger.Slack), string(trigger.Unreadable))
}

// Approver returns the holder of the key that a Slack user decides as.
func (r SlackRequest) Approver(ctx context.Context, user string) (command.Caller, error) {
	key, mapped := r.channel.Approvers[user]
	if !mapped {
		return command.Caller{}, fault.Forbidden.New("the Slack user %.40q is not among the approvers of the channel %s", user, r.channel.Name)
	}
	principal, err := r.service.Directory.Confirm(ctx, access.Principal{Credential: key, Tokenless: true})
	return command.As(principal), err
}

// Respond posts to the URL that Slack gave for the answer. The decision stands whether or not that works.
func (r SlackRequest) Respond(ctx context.Context, url string, body []byte) {
	// Slack gives up on its own request after three seconds.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, err := r.service.Poster.Post(ctx, outbound.Post{URL: url, Rendering: outbound.Rendering{Body: body}})
	if err != nil || reply.Status/100 != 2 {
		r.service.Node.Logger.Warn().Err(err).Int("status", reply.Status).Str("channel", r.channel.Name).Msg("Slack did not take the answer to a click")
	}
}
