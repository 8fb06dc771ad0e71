// Package budgets lists exchanges and charges, and nominates the charges, requests and calls that need something done.
package budgets

import (
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
)

// Views are this feature's.
var Views = []engine.View{budgetsView, usageView}

// Reader answers the reactors' queries.
type Reader struct{ *engine.Reader }

// UsageReader answers queries about exchanges.
type UsageReader struct{ *engine.Reader }

// Open returns the readers.
func Open(db *engine.DB) (*Reader, *UsageReader) {
	return &Reader{db.Reader(budgetsView.Name)}, &UsageReader{db.Reader(usageView.Name)}
}

// Requests has news when a request for tokens has been answered.
const Requests signal.Topic = "token_requests"

// ChangesOf has news when an exchange that an account holds may be able to go on.
func ChangesOf(accountID string) signal.Topic { return signal.Topic("account/" + accountID) }
