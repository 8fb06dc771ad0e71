package node

import (
	"github.com/parley/parley/adapters/aegis"
	"github.com/parley/parley/adapters/slack"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/notices"
	"github.com/parley/parley/handlers/outbound"
	noticesview "github.com/parley/parley/projections/notices"
)

var noticesFeature = feature{
	streams: []event.Category{notice.Streams},
	views:   noticesview.Views,
	start: func(w *wiring) error {
		service := &notices.Service{
			Node: w.node, Directory: w.directory, View: noticesview.Open(w.db), MasterKey: w.masterKey, Poster: w.poster, CountRefusal: w.countRefusal,
			Renderers: map[channel.Kind]outbound.Renderer{channel.Slack: slack.Render, channel.Aegis: aegis.Render},
			Notices:   command.NewStreams[notice.Notice](w.writer, notice.Streams),
		}
		w.reactors.Add(service.Reactors()...)
		w.watch("notices_failing", "channel", "Posts that have failed, and are being tried again.", service.View.Failing)
		w.watch("channel_disabled", "channel", "1 if a channel is told nothing, because its URL answered 410.", service.Disabled)
		w.rest.ChannelRoutes(service, w.actions)
		return nil
	},
}
