package call

import "github.com/parley/parley/domain/action"

// Consequential reports whether an equal call could do something a second time, or ask again for what a person has rejected.
// Unlike an effect, it counts a message: a rerun sends the same message, but another call sends a new one.
func (t Tree) Consequential(id string) bool {
	c := t.Latest(id)
	if c.Status.Open() {
		return true
	}
	for entry := range c.journal.entries.After("") {
		if t.hasConsequence(&c.journal, entry) {
			return true
		}
	}
	return false
}

func (t Tree) hasConsequence(j *journal, entry Entry) bool {
	switch entry.Kind {
	case KindAction:
		d := j.deed(entry.ID)
		return d.isEffect() || d.status == action.StatusRejected
	case KindChild:
		return t.Consequential(entry.ID)
	case KindMessage:
		return true
	default:
		return false
	}
}
