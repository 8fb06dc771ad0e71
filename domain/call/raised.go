package call

import "github.com/parley/parley/domain/action"

// RaisedFor returns the try whose error is the answer to the request for an action that has that key, or 0.
func (c Call) RaisedFor(key string) int {
	asked, known := c.journal.byKey.Get(scopedKey(KindAction, key))
	if !known {
		return 0
	}
	return c.journal.entry(asked.number).Raised
}

// raises reports whether the error of an action's last try reaches the function. inThisTry says that the current run began it.
// The gateway keeps a function waiting through a doubt, so its errors reach one only when the action is known to have done nothing.
func raises(callID string, actual action.Action, inThisTry bool) bool {
	last := actual.LastTry()
	if actual.Gateway {
		inThisTry = actual.Status == action.StatusFailed
	}
	return inThisTry && last.CallID == callID && last.Error != nil
}
