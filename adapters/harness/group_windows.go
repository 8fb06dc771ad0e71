package harness

// leaveProcessGroup does nothing, since Windows lets no process change its group.
func leaveProcessGroup() {}
