package control

import (
	"strings"

	"github.com/parley/parley/domain/event"
)

// TargetFlaw says why a trigger's target would start nothing now, or returns "". That is no refusal, since its agent may be deployed later.
func (s *State) TargetFlaw(target string) string {
	id, name, isFunction := strings.Cut(target, ".")
	if !isFunction {
		for range s.Agents.Reached(event.Multicast(target)) {
			return ""
		}
		return "no agent has the capability " + target
	}
	agent, _ := s.Agents.Agent(id)
	if !agent.Registered {
		return "no agent " + id + " is registered"
	}
	if _, err := agent.Function(name); err != nil {
		return id + " has no function " + name
	}
	return ""
}
