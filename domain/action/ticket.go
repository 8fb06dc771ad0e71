package action

// BegunWith reports whether the last try was begun with that idempotency key, as the log holds it.
func (a Action) BegunWith(key string) bool { return key != "" && a.spent.key == key }
