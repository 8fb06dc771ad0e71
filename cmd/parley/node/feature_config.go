package node

import (
	setup "github.com/parley/parley/domain/config"
	"github.com/parley/parley/handlers/config"
	"github.com/parley/parley/handlers/outbound"
)

var configFeature = feature{
	start: func(w *wiring) error {
		w.rest.ConfigRoutes(&config.Service{
			Node: w.node, Directory: w.directory, Ledger: w.erasures.Ledger, Gateway: w.gateway, Vault: w.triggers.Vault(),
			Checks: setup.Checks{
				CheckPolicy: w.policies.Check, CheckConnection: w.gateway.CheckReach, CheckErasable: w.erasures.NeedErasable,
				CheckChannelURL: func(url string) error { return outbound.CheckURL(w.poster, "url", url) },
			},
		})
		return nil
	},
}
