package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
	"github.com/parley/parley/packages/warehouse/postgres"
	"github.com/parley/parley/packages/warehouse/snowflake"
	"github.com/parley/parley/sdk/go/ai"
	"github.com/parley/parley/sdk/go/ai/anthropic"
	"github.com/parley/parley/sdk/go/ai/openai"
)

// A plan is costly above these: in the units of PostgreSQL's planner, and in bytes that Snowflake may scan.
const (
	postgresMaxCost  = 1_000_000
	snowflakeMaxCost = 10_000_000_000
)

type settings struct {
	db                           database.DB
	maxRows, maxSeconds, maxCost int64
	trust                        string
	model                        ai.Model
	// missingKey names the secret that the model needs, if that is not set.
	missingKey string
	poll       pollSettings
}

type pollSettings struct{ table, condition, target, schedule string }

func readSettings(getenv func(string) string) (s settings, err error) {
	var defaultMaxCost int64
	s.db, defaultMaxCost, err = open(strings.TrimSpace(getenv("WAREHOUSE_URL")))
	if err != nil {
		return s, fmt.Errorf("WAREHOUSE_URL: %w", err)
	}
	for _, limit := range []struct {
		name           string
		into           *int64
		fallback, most int64
	}{
		{"WAREHOUSE_MAX_ROWS", &s.maxRows, 1000, 100_000},
		{"WAREHOUSE_MAX_SECONDS", &s.maxSeconds, 300, 86_400},
		{"WAREHOUSE_MAX_COST", &s.maxCost, defaultMaxCost, 1e18},
	} {
		text := cmp.Or(getenv(limit.name), strconv.FormatInt(limit.fallback, 10))
		*limit.into, err = strconv.ParseInt(text, 10, 64)
		if err != nil || *limit.into < 1 || *limit.into > limit.most {
			return s, fmt.Errorf("%s is %q, and must be a whole number from 1 to %d", limit.name, text, limit.most)
		}
	}
	s.trust = cmp.Or(getenv("WAREHOUSE_TRUST"), "semi_trusted_customer")
	if !slices.Contains(trustLevels, s.trust) {
		return s, fmt.Errorf("WAREHOUSE_TRUST is %q, and must be one of %s", s.trust, strings.Join(trustLevels, ", "))
	}
	if err := s.readModel(getenv); err != nil {
		return s, err
	}
	s.poll = pollSettings{
		table: getenv("WAREHOUSE_POLL_TABLE"), condition: getenv("WAREHOUSE_POLL_WHERE"),
		target: getenv("WAREHOUSE_POLL_TARGET"), schedule: cmp.Or(getenv("WAREHOUSE_POLL_SCHEDULE"), "@every 1m"),
	}
	if (s.poll.table == "") != (s.poll.target == "") {
		return s, errors.New("set both WAREHOUSE_POLL_TABLE and WAREHOUSE_POLL_TARGET, or neither")
	}
	return s, nil
}

func open(url string) (db database.DB, maxCost int64, err error) {
	switch scheme, _, _ := strings.Cut(url, "://"); scheme {
	case "postgres", "postgresql":
		db, err = postgres.New(url)
		return db, postgresMaxCost, err
	case "snowflake":
		db, err = snowflake.New(url)
		return db, snowflakeMaxCost, err
	default:
		return nil, 0, errors.New("set this secret to a URL that begins with postgres:// or snowflake://")
	}
}

func (s *settings) readModel(getenv func(string) string) error {
	setting := cmp.Or(getenv("WAREHOUSE_MODEL"), "openai/gpt-5-mini")
	provider, name, _ := strings.Cut(setting, "/")
	switch {
	case provider == "openai" && name != "":
		s.model = openai.Model(name)
	case provider == "anthropic" && name != "":
		s.model = anthropic.Model(name)
	default:
		return fmt.Errorf("WAREHOUSE_MODEL is %q, and must be openai/NAME or anthropic/NAME", setting)
	}
	if key := strings.ToUpper(provider) + "_API_KEY"; getenv(key) == "" {
		s.missingKey = key
	}
	return nil
}
