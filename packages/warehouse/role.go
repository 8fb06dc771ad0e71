package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/parley/parley/packages/warehouse/database"
)

// checkedDB checks the role again before a query if the last check is old, since the role can be granted more while the agent runs.
type checkedDB struct {
	database.DB
	interval time.Duration
	passedAt atomic.Pointer[time.Time]
}

func (db *checkedDB) check(ctx context.Context) error {
	if last := db.passedAt.Load(); last != nil && time.Since(*last) < db.interval {
		return nil
	}
	started := time.Now()
	if err := db.CheckRole(ctx); err != nil {
		return err
	}
	db.passedAt.Store(&started)
	return nil
}

func (db *checkedDB) Plan(ctx context.Context, q database.Query) (database.Plan, error) {
	if err := db.check(ctx); err != nil {
		return database.Plan{}, err
	}
	return db.DB.Plan(ctx, q)
}

func (db *checkedDB) Run(ctx context.Context, q database.Query) (database.Result, error) {
	if err := db.check(ctx); err != nil {
		return database.Result{}, err
	}
	return db.DB.Run(ctx, q)
}
