package event

import "strings"

// Actor is who caused an event: agent:<id>, key:<id>, trigger:<id> or system.
type Actor string

// System is the server acting by itself.
const System Actor = "system"

// AgentActor names an agent.
func AgentActor(id string) Actor { return Actor("agent:" + id) }

// KeyActor names the holder of a key.
func KeyActor(id string) Actor { return Actor("key:" + id) }

// TriggerActor names a trigger.
func TriggerActor(id string) Actor { return Actor("trigger:" + id) }

// Agent returns the agent's id if the actor is an agent.
func (a Actor) Agent() (id string, ok bool) {
	if id, ok = strings.CutPrefix(string(a), "agent:"); !ok {
		return "", false
	}
	return id, true
}

// Address says whose inboxes an event goes to. It is also the AMQP routing key.
type Address string

// Broadcast reaches every registered agent.
const Broadcast Address = "broadcast"

// Unicast reaches one agent.
func Unicast(agent string) Address { return Address("unicast." + agent) }

// Multicast reaches the holders of a capability.
func Multicast(capability string) Address { return Address("multicast." + capability) }

// Signal reaches the agents that asked for that signal.
func Signal(name string) Address { return Address("mesh." + name) }

// IsSignal reports whether the address is a signal's.
func (a Address) IsSignal() bool { return strings.HasPrefix(string(a), "mesh.") }

// Agent returns the recipient if the address is a unicast.
func (a Address) Agent() (id string, ok bool) {
	if id, ok = strings.CutPrefix(string(a), "unicast."); !ok {
		return "", false
	}
	return id, true
}
