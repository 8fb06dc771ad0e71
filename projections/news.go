package projections

import "github.com/parley/parley/domain/memory"

// Topic is something that one can wait for news of. Folds wake a topic once
// their batch has committed, so news reaches every node.
type Topic string

// The topics that reactors wait on.
const (
	AnyOffer Topic = "offers"
	Notices  Topic = "notices"
	Pauses   Topic = "pauses"
	Hooks    Topic = "hooks"
)

// Receipts has news when the chain has grown.
const Receipts Topic = "receipts"

// InboxOf has news when an agent's inbox may have.
func InboxOf(agent string) Topic { return Topic("inbox/" + agent) }

// OffersTo has news when an agent is offered a call.
func OffersTo(agent string) Topic { return Topic("offers/" + agent) }

// ChangesOf has news at each event about a call.
func ChangesOf(callID string) Topic { return Topic("call/" + callID) }

// EndOf has news when a call has its outcome.
func EndOf(callID string) Topic { return Topic("end/" + callID) }

// AnswerTo has news when an approval is over.
func AnswerTo(approvalID string) Topic { return Topic("approval/" + approvalID) }

// ChangesIn has news when a key of the scope is set or deleted.
func ChangesIn(scope memory.Scope) Topic { return Topic("memory/" + scope) }

// Listen returns a channel that gets a value when the topic may have news.
func (v *Views) Listen(topic Topic) (news <-chan struct{}, stop func()) {
	return v.news.Listen(string(topic))
}

// Wake tells of news that is read from the log, and so need not wait for the views.
func (v *Views) Wake(topic Topic) { v.news.Wake(string(topic)) }

func (tx *transaction) wake(topics ...Topic) { tx.woken = append(tx.woken, topics...) }
