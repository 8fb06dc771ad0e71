package rabbitmq

import (
	"math"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// These names are public API. A queue's arguments are too: the broker refuses
// to declare an existing queue with others.
const (
	inExchange     = "parley.in"
	meshExchange   = "parley.mesh"
	signalExchange = "node"
	deadExchange   = "parley.dead"
	ownerExchange  = "parley.owner"

	deadQueue   = "parley.dead"
	inboxPrefix = "parley.inbox."

	// inboxDeliveryLimit is how often an event may come back unacked before it leaves the queue for a pause.
	inboxDeliveryLimit = 20
)

func exchangeOf(address event.Address) string {
	if address.IsSignal() {
		return signalExchange
	}
	return meshExchange
}

// claimVhost keeps a server with the wrong log from taking a mesh's messages and
// logins. The broker compares this one argument whenever the exchange is declared.
func claimVhost(channel *amqp.Channel, logID string) error {
	err := channel.ExchangeDeclare(ownerExchange, amqp.ExchangeFanout, true, false, true, false, amqp.Table{"alternate-exchange": logID})
	if hasCode(err, amqp.PreconditionFailed) {
		return fault.Unavailable.New("the broker's vhost belongs to another log; check --data and --eventstore, " +
			"or delete the streams " + streamA + " and " + streamB + " and the exchange " + ownerExchange + " to hand the vhost over")
	}
	return err
}

func declareShared(channel *amqp.Channel, logID string) error {
	if err := claimVhost(channel, logID); err != nil {
		return err
	}
	for _, exchange := range []string{inExchange, meshExchange, signalExchange, deadExchange} {
		if err := channel.ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, nil); err != nil {
			return err
		}
	}
	_, err := channel.QueueDeclare(deadQueue, true, false, false, false, amqp.Table{
		amqp.QueueTypeArg:            amqp.QueueTypeQuorum,
		amqp.SingleActiveConsumerArg: true,
		// A limit that is never reached. With none at all, a returned message
		// would go to the back of the queue, and out of its order.
		"x-delivery-limit": int32(math.MaxInt32),
	})
	if err != nil {
		return err
	}
	if err := channel.QueueBind(deadQueue, "#", deadExchange, false, nil); err != nil {
		return err
	}
	return declareIngress(channel)
}

// declareInbox has the broker feed one consumer at a time, which keeps each sender's order among replicas.
func declareInbox(channel *amqp.Channel, agent string) error {
	_, err := channel.QueueDeclare(inboxPrefix+agent, true, false, false, false, amqp.Table{
		amqp.QueueTypeArg:            amqp.QueueTypeQuorum,
		amqp.SingleActiveConsumerArg: true,
		"x-delivery-limit":           int32(inboxDeliveryLimit),
		// Dead-lettering loses nothing only with both of the last two.
		"x-dead-letter-exchange": deadExchange,
		"x-dead-letter-strategy": "at-least-once",
		amqp.QueueOverflowArg:    amqp.QueueOverflowRejectPublish,
	})
	return err
}
