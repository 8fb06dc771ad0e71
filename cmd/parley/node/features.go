package node

import (
	"cmp"
	"slices"

	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	bookkeeping "github.com/parley/parley/domain/reactor"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
)

// features is the one list of them. They start in this order, so each comes after those that it uses.
func features() []feature {
	return []feature{
		keysFeature,
		rotationFeature,
		signOnFeature,
		presenceFeature,
		callTreesFeature,
		exposureFeature,
		policiesFeature,
		messagesFeature,
		preferencesFeature,
		memoryFeature,
		deliveriesFeature,
		relayFeature,
		exposureReviewFeature,
		actionsFeature,
		budgetsFeature,
		gatewayFeature,
		callsFeature,
		limitsFeature,
		outputFeature,
		triggersFeature,
		backupsFeature,
		agentsFeature,
		packagesFeature,
		noticesFeature,
		receiptsFeature,
		incidentsFeature,
		historyFeature,
		auditFeature,
		queryFeature,
		erasuresFeature,
		configFeature,
	}
}

// feature is all that one adds to a node.
type feature struct {
	// streams are the kinds that it stores, views what it folds, and sql what analysts see of it.
	streams []event.Category
	views   []engine.View
	sql     public.Views
	// start builds its service, and adds its reactors, routes and commands.
	start func(w *wiring) error
}

// Catalog is every kind of stream that this release knows.
func Catalog() event.Catalog {
	categories := []event.Category{control.Streams, bookkeeping.CheckpointStreams, bookkeeping.FailureStreams, bookkeeping.LeaseStreams}
	for _, f := range features() {
		categories = append(categories, f.streams...)
	}
	return event.NewCatalog(categories...)
}

// SQL is the public views, in order of name.
func SQL() (all public.Views) {
	for _, f := range features() {
		all = append(all, f.sql...)
	}
	slices.SortFunc(all, func(a, b public.View) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Views describes this release's views, to be kept in that file.
func Views(path string, logger zerolog.Logger) engine.Options {
	options := engine.Options{Path: path, Catalog: Catalog(), Logger: logger}
	for _, f := range features() {
		options.Views = append(options.Views, f.views...)
	}
	options.Views = append(options.Views, SQL().Definition())
	return options
}
