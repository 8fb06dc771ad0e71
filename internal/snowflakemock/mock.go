// Package snowflakemock stands in for Snowflake's SQL REST API. It refuses the requests that the API's documentation
// and OpenAPI file say it refuses, and answers from a script. It does not understand SQL.
package snowflakemock

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/google/uuid"
)

// Token is the programmatic access token that the mock takes.
const Token = "pat-of-the-tests"

// Mock is an account with the database SHOP, its schema PUBLIC, the warehouse SMALL and the role READER.
type Mock struct {
	address string

	mu         sync.Mutex
	scripts    []script
	faults     []int
	byHandle   map[string]*execution
	byRequest  map[string]*execution
	executions []*execution
}

// Execution is a statement that the mock has run.
type Execution struct {
	SQL       string
	Params    []string
	Timeout   int
	Cancelled bool
	// Fetched has the partitions after the first that were asked for.
	Fetched []int
}

type execution struct {
	Execution
	Answer
	handle     string
	parameters parameters
}

// Start serves on loopback until the test ends. At first the role has only SELECT, and the user no secondary role.
func Start(t *testing.T) *Mock {
	m := &Mock{byHandle: map[string]*execution{}, byRequest: map[string]*execution{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v2/statements", m.guard(m.submit, "requestId", "retry", "async", "nullable"))
	mux.HandleFunc("GET /api/v2/statements/{handle}", m.guard(m.known(m.status), "requestId", "partition"))
	mux.HandleFunc("POST /api/v2/statements/{handle}/cancel", m.guard(m.known(m.cancel), "requestId"))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	m.address = server.Listener.Addr().String()
	m.Session("READER", `{"roles":"","value":""}`)
	m.Grants(`ROLE "READER"`, "USAGE DATABASE SHOP", "USAGE SCHEMA SHOP.PUBLIC", "USAGE WAREHOUSE SMALL", "SELECT TABLE SHOP.PUBLIC.ORDERS")
	m.Grants(`ROLE "PUBLIC"`, "USE_AI_FUNCTIONS ACCOUNT AB12345", "USAGE DATABASE_ROLE SNOWFLAKE.CORTEX_USER")
	return m
}

// URL is the warehouse agent's for this account.
func (m *Mock) URL() string {
	return fmt.Sprintf("snowflake://:%s@%s/shop/public?warehouse=small&role=reader", Token, m.address)
}

// Fail gives the next requests these statuses, one each. A 504 comes after the request has had its effect.
func (m *Mock) Fail(statuses ...int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = statuses
}

// Executions returns each run of a statement, oldest first.
func (m *Mock) Executions(sql string) (found []Execution) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.executions {
		if e.SQL == sql {
			found = append(found, e.Execution)
		}
	}
	return found
}

type object = map[string]any

// handler returns a status and a body.
type handler func(*http.Request) (int, object)

func refusal(status int, code, message string) (int, object) {
	return status, object{"code": code, "message": message}
}

func badRequest(format string, args ...any) (int, object) {
	return refusal(http.StatusBadRequest, "390142", fmt.Sprintf(format, args...))
}

// guard holds a request to what all operations have in common.
func (m *Mock) guard(next handler, options ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status, body := m.decide(next, options, r)
		w.Header().Set("Content-Type", "application/json")
		out := json.NewEncoder(w)
		// Partitions after the first are compressed, whatever the request accepts.
		if partition := r.URL.Query().Get("partition"); status == http.StatusOK && partition != "" && partition != "0" {
			w.Header().Set("Content-Encoding", "gzip")
			compressed := gzip.NewWriter(w)
			defer func() { _ = compressed.Close() }()
			out = json.NewEncoder(compressed)
		}
		w.WriteHeader(status)
		_ = out.Encode(inOrder(body)) // A client may hang up.
	}
}

// inOrder puts a result's description ahead of its rows, and its handle behind them, as the documentation's examples do.
func inOrder(body object) any {
	return struct {
		Meta     any `json:"resultSetMetaData,omitzero"`
		Data     any `json:"data,omitzero"`
		Code     any `json:"code,omitzero"`
		URL      any `json:"statementStatusUrl,omitzero"`
		SQLState any `json:"sqlState,omitzero"`
		Handle   any `json:"statementHandle,omitzero"`
		Message  any `json:"message,omitzero"`
	}{body["resultSetMetaData"], body["data"], body["code"], body["statementStatusUrl"], body["sqlState"], body["statementHandle"], body["message"]}
}

func (m *Mock) decide(next handler, options []string, r *http.Request) (int, object) {
	if r.Header.Get("Authorization") != "Bearer "+Token || r.Header.Get("X-Snowflake-Authorization-Token-Type") != "PROGRAMMATIC_ACCESS_TOKEN" {
		return refusal(http.StatusUnauthorized, "394400", "Programmatic access token is invalid.")
	}
	if r.UserAgent() == "" {
		return badRequest("User-Agent is required")
	}
	if contentType := r.Header.Get("Content-Type"); contentType != "" && contentType != "application/json" {
		return http.StatusUnsupportedMediaType, nil
	}
	for option := range r.URL.Query() {
		if !slices.Contains(options, option) {
			return badRequest("there is no query parameter %s", option)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.faults) == 0 {
		return next(r)
	}
	status := m.faults[0]
	m.faults = m.faults[1:]
	if status == http.StatusGatewayTimeout {
		next(r)
	}
	return status, nil
}

func (m *Mock) known(next func(*http.Request, *execution) (int, object)) handler {
	return func(r *http.Request) (int, object) {
		e := m.byHandle[r.PathValue("handle")]
		if e == nil {
			return refusal(http.StatusUnprocessableEntity, "000709", "Statement "+r.PathValue("handle")+" not found")
		}
		return next(r, e)
	}
}

func (m *Mock) submit(r *http.Request) (int, object) {
	options := r.URL.Query()
	requestID := options.Get("requestId")
	if options.Has("requestId") && uuid.Validate(requestID) != nil {
		return badRequest("requestId is not a UUID")
	}
	// Without retry, a request with a known id runs again.
	e := m.byRequest[requestID]
	if e == nil || requestID == "" || options.Get("retry") != "true" {
		s, err := readSubmission(r.Body)
		if err != nil {
			return badRequest("%v", err)
		}
		e = &execution{
			Execution: Execution{SQL: s.Statement, Params: s.params(), Timeout: s.Timeout},
			Answer:    m.answer(s), handle: uuid.NewString(), parameters: s.Parameters,
		}
		m.byHandle[e.handle], m.byRequest[requestID] = e, e
		m.executions = append(m.executions, e)
	}
	if options.Get("async") == "true" {
		return e.report(http.StatusAccepted, "333334", "Asynchronous execution in progress.")
	}
	return m.status(r, e)
}

func (e *execution) report(status int, code, message string) (int, object) {
	return status, object{"code": code, "message": message, "statementHandle": e.handle, "statementStatusUrl": "/api/v2/statements/" + e.handle}
}

func (m *Mock) status(r *http.Request, e *execution) (int, object) {
	switch {
	case e.Cancelled:
		return e.report(http.StatusUnprocessableEntity, "000604", "SQL execution canceled")
	case e.Polls > 0:
		e.Polls--
		return e.report(http.StatusAccepted, "333334", "Asynchronous execution in progress.")
	case e.TimesOut:
		// Only the request that submits a statement can get a 408.
		status := http.StatusUnprocessableEntity
		if r.Method == http.MethodPost {
			status = http.StatusRequestTimeout
		}
		return e.report(status, "000630", "Statement reached its statement or warehouse timeout and was canceled.")
	case e.Error != "":
		return e.report(http.StatusUnprocessableEntity, "001003", e.Error)
	}
	partitions := e.partitions()
	if text := r.URL.Query().Get("partition"); text != "" && text != "0" {
		number, err := strconv.Atoi(text)
		if err != nil || number < 0 || number >= len(partitions) {
			return badRequest("there is no partition %s", text)
		}
		e.Fetched = append(e.Fetched, number)
		return http.StatusOK, object{"data": partitions[number]}
	}
	status, body := e.report(http.StatusOK, "090001", "Statement executed successfully.")
	body["sqlState"] = "00000"
	body["resultSetMetaData"] = e.metadata(partitions)
	body["data"] = partitions[0]
	return status, body
}

func (m *Mock) cancel(_ *http.Request, e *execution) (int, object) {
	e.Cancelled = true
	return e.report(http.StatusOK, "000604", "successfully canceled")
}
