package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/handlers/keys"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

// answererOf names who answered an approval.
func answererOf(ctx context.Context, client *api.Client, a approval.Approval) string {
	id, isKey := strings.CutPrefix(string(a.DecidedBy), "key:")
	if !isKey {
		return string(a.DecidedBy)
	}
	// An agent may not read names, and is shown the key alone.
	names, _ := callAPI[paging.Page[keys.KeyName]](ctx, client, http.MethodGet, "/v1/key-names?ids="+url.QueryEscape(id), nil)
	if len(names.Items) == 0 {
		return string(a.DecidedBy)
	}
	return fmt.Sprintf("%s (%s)", a.DecidedBy, names.Items[0].Name)
}
