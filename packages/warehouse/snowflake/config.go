package snowflake

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const urlForm = "snowflake://:TOKEN@ACCOUNT.snowflakecomputing.com/DATABASE/SCHEMA?warehouse=WAREHOUSE&role=ROLE"

// New takes a snowflake:// URL, and does not connect yet. No error quotes the URL, which has the token.
func New(address string) (*DB, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("it is not like " + urlForm)
	}
	options := parsed.Query()
	token, _ := parsed.User.Password()
	databaseName, schema, _ := strings.Cut(strings.Trim(parsed.Path, "/"), "/")
	if token == "" || parsed.Host == "" || len(options) > 2 {
		return nil, errors.New("it is not like " + urlForm)
	}
	db := &DB{
		server: url.URL{Scheme: "https", Host: parsed.Host},
		token:  token,
		// A redirect would take the token and the query elsewhere.
		http: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	if net.ParseIP(parsed.Hostname()).IsLoopback() {
		db.server.Scheme = "http"
	}
	for _, part := range []struct {
		name, given string
		into        *string
	}{
		{"database", databaseName, &db.scope.Database},
		{"schema", schema, &db.scope.Schema},
		{"warehouse", options.Get("warehouse"), &db.scope.Warehouse},
		{"role", options.Get("role"), &db.scope.Role},
	} {
		parts, err := parseName(part.given)
		if err != nil || len(parts) != 1 {
			return nil, fmt.Errorf("it names no %s, as in %s", part.name, urlForm)
		}
		*part.into = parts[0]
	}
	return db, nil
}
