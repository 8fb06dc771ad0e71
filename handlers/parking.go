package handlers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
)

// The relay leaves a failing queue alone for restFactor times as long as the
// failure held up the others, and at least for minRest.
const (
	restFactor = 20
	minRest    = time.Second
)

// declare applies a change, and sets a queue aside if the broker refuses it.
func (r *relay) declare(change delivery.Rebinding) error {
	if err := r.app.checkLease(); err != nil {
		return err
	}
	began := time.Now()
	err := r.outlet.Rebind(change)
	if !errors.Is(err, ErrQueueRefused) {
		return err
	}
	if _, known := r.resting[change.Agent]; !known {
		r.app.config.Logger.Warn().Err(err).Str("agent", change.Agent).Msg("an agent's events are parked until the broker takes its queue")
	}
	r.rest(change.Agent, began)
	return nil
}

func (r *relay) rest(agent string, failingSince time.Time) {
	r.resting[agent] = time.Now().Add(max(minRest, restFactor*time.Since(failingSince)))
}

// wake gives a queue that was set aside another chance.
func (r *relay) wake(agent string) error {
	until, isResting := r.resting[agent]
	if !isResting {
		return nil
	}
	err := r.declare(r.routes.Of(agent))
	if err == nil && r.resting[agent].Equal(until) {
		delete(r.resting, agent)
	}
	return err
}

// divert returns the parcels to publish, and those for queues that are set aside.
func (r *relay) divert(parcels []Parcel) (sendable, unsendable []Parcel, err error) {
	for agent, until := range r.resting {
		if time.Now().After(until) && len(parcels) > 0 {
			err = errors.Join(err, r.wake(agent))
		}
	}
	if len(r.resting) == 0 {
		return parcels, nil, err
	}
	isResting := func(agent string) bool { return !r.resting[agent].IsZero() }
	for _, parcel := range parcels {
		recipients := r.routes.Recipients(parcel.To)
		if !slices.ContainsFunc(recipients, isResting) {
			sendable = append(sendable, parcel)
			continue
		}
		for _, agent := range recipients {
			if alone := (Parcel{event.Unicast(agent), parcel.Event}); isResting(agent) {
				unsendable = append(unsendable, alone)
			} else {
				sendable = append(sendable, alone)
			}
		}
	}
	return sendable, unsendable, err
}

// publish parks what a queue will not take, so that one inbox cannot hold up the others.
func (r *relay) publish(ctx context.Context, parcels []Parcel) error {
	parcels, parked, err := r.divert(parcels)
	if err != nil {
		return err
	}
	// A refusal does not say which queue it came from, so the second round tries each alone.
	for len(parcels) > 0 {
		if err := r.app.checkLease(); err != nil {
			return err
		}
		began := time.Now()
		refused, err := r.outlet.Publish(ctx, parcels)
		if err != nil {
			return err
		}
		parcels = nil
		for _, parcel := range refused {
			if agent, isAlone := parcel.To.Agent(); isAlone {
				parked = append(parked, parcel)
				r.rest(agent, began)
				continue
			}
			for _, agent := range r.routes.Recipients(parcel.To) {
				parcels = append(parcels, Parcel{event.Unicast(agent), parcel.Event})
			}
		}
	}
	return forEach(parked, func(parcel Parcel) error {
		agent, _ := parcel.To.Agent()
		return r.app.Park(ctx, delivery.Parked{AgentID: agent, Event: parcel.Event.Ref(), Reason: delivery.QueueRefused})
	})
}
