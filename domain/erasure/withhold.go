package erasure

import (
	"strings"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/receipt"
)

// ofReceipt is what a receipt gives away of an action that was not encrypted. A guess could be tested against its own hash too.
var ofReceipt = layout{members: []string{"resource", "action_hash", "claimed_action_hash", "receipt_hash", "prev_receipt_hash"}}

var toWithheld = strings.NewReplacer(encryptedText, `"[withheld]"`, encryptedValue, `{"withheld":true}`)

// Withhold returns an event that is stored in the clear with placeholders for its payload, or nil if it has none.
func Withhold(e *event.Event) ([]byte, error) {
	l := layouts[e.Stream.Category()]
	if r, ok := e.Fact.(receipt.Receipt); ok && !strings.HasPrefix(r.ActionHash, commitmentPrefix) {
		l = ofReceipt
	}
	payload, err := l.find(e, encryptedText)
	if err != nil || payload.IsEmpty() {
		return nil, err
	}
	return []byte(toWithheld.Replace(string(payload.Rest()))), nil
}
