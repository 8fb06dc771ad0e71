package history

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"strings"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections/engine"
)

// History returns the events after a seq, oldest first.
func (v *Reader) History(ctx context.Context, filter Filter, after int64, limit int) (engine.Part[engine.Entry], error) {
	s, err := newSearch(filter, after, limit)
	if err != nil {
		return engine.Part[engine.Entry]{}, err
	}
	var seqs string
	switch {
	case filter.Stream != "":
		seqs, err = v.inStream(ctx, s, filter.Stream)
	case filter.Reader != "":
		seqs, err = v.ofAgent(ctx, s, filter.Reader)
	case strings.HasPrefix(filter.Type, event.ReservedPrefix) && strings.HasSuffix(filter.Type, "*"):
		// Parley's own types are few, so each gives a page by the index and only those are sorted.
		seqs = s.byType(typesBeginning)
	case filter == Filter{SkipHeartbeats: true, Backwards: true}:
		seqs, err = v.pastHeartbeats(ctx, s, limit)
	default:
		seqs = s.page(`event_rows e`, inRange)
	}
	if err != nil {
		return engine.Part[engine.Entry]{}, err
	}
	return engine.Entries(ctx, v.Searches, limit, `SELECT seq, stream, revision, parley_body(body) FROM event_rows WHERE seq IN (`+seqs+`) ORDER BY seq`+s.direction, s.args...)
}

const inRange = `seq > :low AND seq < :high`

// typesBeginning hops along the index from each type with the prefix to the next.
const typesBeginning = `
	WITH RECURSIVE hops (name) AS (
		SELECT min(type) FROM event_rows WHERE type >= :prefix
		UNION ALL SELECT (SELECT min(type) FROM event_rows WHERE type > name) FROM hops WHERE instr(name, :prefix) = 1)
	SELECT name FROM hops WHERE instr(name, :prefix) = 1`

// search is a Filter in SQL.
type search struct {
	// The events that it wants lie between the seqs low and high.
	low, high  int64
	direction  string
	conditions string
	args       []any
}

func newSearch(filter Filter, after int64, limit int) (*search, error) {
	s := &search{low: after, high: cmp.Or(filter.Bound, math.MaxInt64)}
	if filter.Backwards {
		s = &search{low: filter.Bound, high: cmp.Or(after, math.MaxInt64), direction: " DESC"}
	}
	s.args = []any{sql.Named("low", s.low), sql.Named("high", s.high), sql.Named("limit", limit+1)}
	if filter.SkipHeartbeats {
		s.where(`type != :heartbeat`, "heartbeat", mesh.Heartbeat{}.Header().Type)
		s.where(`type != :renewal`, "renewal", call.Renewed{}.Header().Type)
	}
	if filter.Reader != "" {
		s.where(sentOrReceivedBy, "agent", filter.Reader)
	}
	if filter.Contains != "" {
		// JSON escapes quotation marks and control characters, so the text is looked for with those escapes.
		quoted, err := codec.Encode(filter.Contains)
		if err != nil {
			return nil, fault.InvalidUTF8.At("contains", "is not valid UTF-8")
		}
		s.where(`instr(parley_plain(body), :text)`, "text", quoted[1:len(quoted)-1])
	}
	if prefix, isPrefix := strings.CutSuffix(filter.Type, "*"); isPrefix {
		s.where(`instr(type, :prefix) = 1`, "prefix", prefix)
	} else if filter.Type != "" {
		s.where(`type = :type`, "type", filter.Type)
	}
	return s, nil
}

func (s *search) where(condition, name string, value any) {
	s.conditions += " AND " + condition
	s.args = append(s.args, sql.Named(name, value))
}

// page selects the first seqs that meet a condition and the filter.
func (s *search) page(from, condition string) string {
	return `SELECT seq FROM ` + from + ` WHERE ` + condition + s.conditions + ` ORDER BY seq` + s.direction + ` LIMIT +:limit`
}

// byType takes a page of each of the types that a query names.
func (s *search) byType(types string) string {
	return `SELECT found.seq FROM (` + types + `) types, event_rows found WHERE found.seq IN (` + s.page(`event_rows e`, `type = types.name AND `+inRange) + `)`
}

// pastHeartbeats goes by type where that costs little, since the latest events of a quiet fleet lie behind millions of heartbeats.
func (v *Reader) pastHeartbeats(ctx context.Context, s *search, limit int) (string, error) {
	const maxSorted = 20_000
	most := maxSorted / (limit + 1)
	types, err := engine.Column[string](ctx, v.Lookups, typesBeginning+` LIMIT +:most`, sql.Named("prefix", ""), sql.Named("most", most))
	if err != nil || len(types) == most {
		return s.page(`event_rows e`, inRange), err
	}
	s.args = append(s.args, sql.Named("types", engine.JSON(types)))
	return s.byType(`SELECT value AS name FROM json_each(:types) WHERE value NOT IN (:heartbeat, :renewal)`), nil
}

// ofAgent takes a page from each place where an agent's events can be.
func (v *Reader) ofAgent(ctx context.Context, s *search, agent string) (string, error) {
	sent, err := v.inStream(ctx, s, mesh.MessageStreams.Stream(v.mesh, string(event.AgentActor(agent))))
	if err != nil {
		return "", err
	}
	const reached = `address = sub.address AND seq > max(sub.since, :low) AND seq < min(sub.until, :high) AND ` + isMail
	const inLastBlock = `seq > max(:low, (SELECT seq FROM agent_events_end)) AND seq < :high`
	pages := []string{
		sent,
		`SELECT found.seq FROM subscriptions sub, event_rows found WHERE sub.agent = :agent AND found.seq IN (` +
			s.page(`event_rows e INDEXED BY events_by_address`, reached) + `)`,
		s.page(`agent_events CROSS JOIN event_rows e USING (seq)`, `party = 'agent:' || :agent AND `+inRange),
		s.page(`agent_events CROSS JOIN event_rows e USING (seq)`, `party = 'unicast.' || :agent AND `+inRange),
		s.page(`event_rows e NOT INDEXED`, inLastBlock),
	}
	return `SELECT * FROM (` + strings.Join(pages, `) UNION ALL SELECT * FROM (`) + `)`, nil
}

// inStream takes a page of one stream. Its index is in order of revision, so the search's seqs become revisions first.
func (v *Reader) inStream(ctx context.Context, s *search, stream event.Stream) (string, error) {
	bound, seq := `revision >= :revision`, s.low+1
	if s.direction != "" {
		bound, seq = `revision < :revision`, s.high
	}
	revision, err := v.firstRevisionFrom(ctx, stream, seq)
	s.args = append(s.args, sql.Named("stream", string(stream)), sql.Named("revision", revision))
	return `SELECT seq FROM event_rows e INDEXED BY events_by_ref WHERE stream = :stream AND ` + bound + ` AND ` + inRange + s.conditions +
		` ORDER BY revision` + s.direction + ` LIMIT +:limit`, err
}

// firstRevisionFrom finds by bisection the first revision of a stream whose event is at or after a seq.
func (v *Reader) firstRevisionFrom(ctx context.Context, stream event.Stream, seq int64) (revision int64, err error) {
	_, err = engine.One(ctx, v.Lookups, `
		WITH RECURSIVE span (low, high) AS (
			SELECT 0, coalesce((SELECT max(revision) + 1 FROM event_rows WHERE stream = ?1), 0) UNION ALL
			SELECT iif(e.seq < ?2, (low + high) / 2 + 1, low), iif(e.seq < ?2, high, (low + high) / 2) FROM span
			LEFT JOIN event_rows e ON e.seq = (
				SELECT seq FROM event_rows WHERE stream = ?1 AND revision >= (low + high) / 2 ORDER BY revision LIMIT 1) WHERE low < high)
		SELECT max(low) FROM span`, []any{string(stream), seq}, &revision)
	return revision, err
}
